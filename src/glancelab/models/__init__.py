"""The models: scikit-learn estimators whose input is a sequence of images."""

lazy from glancelab.models.base import ImageModel
lazy from glancelab.models.configural import ConfiguralModel
lazy from glancelab.models.constellation.model import ConstellationModel
lazy from glancelab.models.deep.model import DeepModel
lazy from glancelab.models.deformable.model import DeformableModel
lazy from glancelab.models.detector.model import DetectorModel
lazy from glancelab.models.fisher import FisherModel
lazy from glancelab.models.fragments.model import FragmentsModel
lazy from glancelab.models.hmax.model import HmaxModel, SerreModel
lazy from glancelab.models.spectrum import SpectrumModel
lazy from glancelab.models.textons import TextonsModel
lazy from glancelab.models.themes import ThemesModel
lazy from glancelab.models.words import WordsModel

__all__ = [
    "ConfiguralModel",
    "ConstellationModel",
    "DeepModel",
    "DeformableModel",
    "DetectorModel",
    "FisherModel",
    "FragmentsModel",
    "HmaxModel",
    "ImageModel",
    "SerreModel",
    "SpectrumModel",
    "TextonsModel",
    "ThemesModel",
    "WordsModel",
]
