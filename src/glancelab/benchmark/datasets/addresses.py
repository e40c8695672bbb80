"""The addresses of pinned files on the services that host them."""

GITHUB = "https://github.com"
GITHUB_FILES = "https://raw.githubusercontent.com"
OPENNEURO = "https://openneuro.org"


def get_archive_url(repository: str, revision: str) -> str:
    """Return the address of a GitHub repository's zip archive at a commit or tag."""
    return f"{GITHUB}/{repository}/archive/{revision}.zip"


def get_file_url(repository: str, commit: str, path: str) -> str:
    """Return the address of one file of a GitHub repository at `commit`."""
    return f"{GITHUB_FILES}/{repository}/{commit}/{path}"


def get_openneuro_url(accession: str, version: str, path: str) -> str:
    """Return the address of one file of an OpenNeuro snapshot."""
    file_name = path.replace("/", ":")
    return f"{OPENNEURO}/crn/datasets/{accession}/snapshots/{version}/files/{file_name}"
