"""Instance search: finding other views of one object among indexed images."""
