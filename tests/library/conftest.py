import pytest
from PIL import Image

import catfm
from tests.support.samples import starter


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """A folder with photo.jpg and painting.jpg. No test inherits another's loaded models."""
    monkeypatch.chdir(tmp_path)
    for name, source in (("photo.jpg", starter("cat")), ("painting.jpg", starter("temple", "oil strokes"))):
        Image.open(source).save(name, quality=95)
    catfm.unload()
    yield
    catfm.unload()
