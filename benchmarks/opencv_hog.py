"""OpenCV's HOG detector on a directory, in a process that imports OpenCV's contrib build."""

import sys
import time
from pathlib import Path

import cv2
import numpy as np

cv2.setNumThreads(1)
hog = cv2.HOGDescriptor((100, 40), (10, 10), (5, 5), (5, 5), 9)
hog.setSVMDetector(np.append(np.full(hog.getDescriptorSize(), 1e-4), -1).astype(np.float32))
images = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in Path(sys.argv[1]).iterdir()]
times = []
for _ in range(2):
    start = time.perf_counter()
    for image in images:
        hog.detectMultiScale(image, winStride=(5, 5), padding=(10, 10), scale=2 ** (1 / 8))
    times.append(time.perf_counter() - start)
print(min(times) / len(images))
