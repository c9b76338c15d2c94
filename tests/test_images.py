"""Images as people save them, and the loop on images."""

import json
import pickle
import shutil
import struct
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import corpus
import numpy as np
import pictures
import PIL.Image
import pytest
from pictures import encoded, write_folder
from PIL import ExifTags, ImageOps

import newleaf
from newleaf import Example, Image, NewleafError, Project, Tuning, read_examples
from newleaf.data import read_inputs
from newleaf.memory import Budget

PHOTO = pictures.picture("one two three").crop((0, 0, 32, 24))
GREY = PHOTO.convert("L")
SHAPE = GREY.point(lambda level: 255 * (level > 128))
DEEP = np.array(GREY).astype(np.uint16) * 257


def sideways(format):
    exif = PIL.Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return encoded(PHOTO.transpose(PIL.Image.Transpose.ROTATE_90), format, exif=exif, lossless=True)


def on_transparency(mode):
    picture = PIL.Image.new(mode, SHAPE.size)
    picture.putalpha(ImageOps.invert(SHAPE))
    return encoded(picture)


def see_through_palette(format):
    picture = SHAPE.point(lambda level: level // 255)
    picture.putpalette([0, 0, 0, 200, 0, 0])
    return encoded(picture, format, transparency=1)


def declaring(side):
    content = bytearray(encoded(PHOTO))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return bytes(content)


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@pytest.fixture
def photos(image_kind, tmp_path):
    return image_kind.copy(tmp_path / "photos")


@pytest.mark.parametrize(
    ("content", "twin"),
    [
        *((sideways(format), PHOTO) for format in ("PNG", "WEBP", "TIFF")),
        *((encoded(PIL.Image.fromarray(DEEP), format), GREY) for format in ("PNG", "TIFF", "PPM")),
        (encoded(PIL.Image.fromarray(np.array(GREY, np.float32) / 255), "TIFF"), GREY),
        (encoded(PHOTO.convert("CMYK"), "TIFF"), PHOTO),
        (encoded(PHOTO.quantize()), PHOTO.quantize()),
        (encoded(PHOTO, "BMP"), PHOTO),
        (encoded(SHAPE.convert("1")), SHAPE),
        *((on_transparency(mode), SHAPE) for mode in ("RGBA", "LA")),
        *((see_through_palette(format), SHAPE) for format in ("PNG", "GIF")),
    ],
    ids=lambda _: "",
)
def test_a_picture_is_its_ordinary_twin_however_it_was_saved(content, twin):
    assert np.array_equal(Image(content).picture(), twin.convert("RGB"))
    assert Image(content) == Image(twin)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_a_large_sideways_jpeg_is_reduced_and_upright_and_keeps_no_metadata(mode):
    upright, exif = PHOTO.resize((2400, 1800)), PIL.Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = 6, "somebody"
    image = Image(encoded(upright.transpose(PIL.Image.Transpose.ROTATE_90).convert(mode), "JPEG", exif=exif))
    assert image.picture().size == (341, 256)
    assert np.abs(np.array(image.picture(), int) - Image(upright).picture()).mean() < 2
    assert b"somebody" not in image.png()
    assert Image(image.png()) == pickle.loads(pickle.dumps(image)) == image


def test_the_digest_that_projects_store_never_changes():
    ramp = (np.arange(600 * 900 * 3).reshape(600, 900, 3) % 251).astype(np.uint8)
    assert Image(PIL.Image.fromarray(ramp)).digest.startswith("7eee5bf083bff696")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (encoded(PHOTO.resize((300, 300)), "JPEG")[:3000], "cut short"),
        (encoded(PHOTO)[:200], "cut short"),
        (b"", "not an image"),
        (b"<html>not found</html>", "not an image"),
        (encoded(PHOTO, "EPS"), "not an image"),
        *((declaring(side), "limit of 80,000,000 pixels") for side in (9_000, 100_000)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_or_gigantic_picture_is_named(photos, tmp_path, run, content, cause):
    folder = write_folder(tmp_path / "data", corpus.classes("ab", 2))
    (folder / "b/bad.jpg").write_bytes(content)
    for command in [("grow", folder), ("discover", folder), ("predict", folder / "b/bad.jpg")]:
        message = run(command[0], photos.path, command[1], status=1).stderr
        assert str(folder / "b/bad.jpg") in message and cause in message
    assert len(photos.releases()) == 1 and photos.discover().inbox == 0


@pytest.mark.parametrize("wrapper", ["", "d/", "d/d/"])
def test_clutter_is_passed_over_in_a_zip_and_in_a_folder(tmp_path, wrapper):
    wanted = {"007/one.JPG": "007", "007/two.png": "007", "cafe\u0301/three.Jpeg": "caf\u00e9"}
    clutter = ".DS_Store", "007/Thumbs.db", "007/._one.JPG", "__MACOSX/007/one.JPG", ".git/x.png", "README.txt"
    files = {wrapper + name: encoded(pictures.picture(name)) for name in wanted}
    archive = zipped(tmp_path / "d.ZIP", files | {wrapper + name: "junk" for name in clutter} | {".DS_Store": ""})
    shutil.unpack_archive(archive, tmp_path / "d", "zip")
    (tmp_path / "d" / wrapper / "007/loop").symlink_to(tmp_path / "d")
    for source in (archive, tmp_path / "d"):
        reading = read_examples(source)
        assert {e.input.name: e.label for e in reading.examples} == {
            f"{source}/{wrapper}{name}": label for name, label in wanted.items()
        }
        assert reading.notes[-1].endswith("README.txt.") and len(reading.notes) == 1 + wrapper.count("/")
        assert read_inputs(source) == corpus.inputs(reading.examples)


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_names_in_a_zip_that_does_not_state_its_encoding(tmp_path, encoding):
    name = "Käse\\1.png".encode(encoding)
    archive = zipped(tmp_path / "d.zip", {"x" * len(name): encoded(PHOTO)})
    archive.write_bytes(archive.read_bytes().replace(b"x" * len(name), name))
    assert [example.label for example in read_examples(archive).examples] == ["Käse"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["1.png"], "has no subfolders"),
        (["a/1.pdf"], "holds no bot, images or .txt documents"),
        (["train/a/1.png", "train/b/2.png", "test/a/3.png", "test/b/4.png"], "unclear whether 'test'"),
        (["train/a/1.png", "train/b/2.png", "test/3.png"], "unclear whether 'train'"),
        (["x/a/1.png", "x/b/2.png", "y/a/3.png", "y/b/4.png"], "unclear whether 'x'"),
    ],
)
def test_a_layout_that_names_no_classes_says_why(tmp_path, names, cause):
    with pytest.raises(NewleafError, match=cause):
        read_examples(zipped(tmp_path / "d.zip", dict.fromkeys(names, encoded(PHOTO))))


def test_a_lone_folder_of_folders_could_be_a_class_so_only_a_zip_is_unwrapped(tmp_path):
    archive = zipped(tmp_path / "d.zip", dict.fromkeys(["rust/monday/1.png", "rust/friday/2.png"], encoded(PHOTO)))
    assert "folders inside 'rust'" in read_examples(archive).notes[0]
    shutil.unpack_archive(archive, tmp_path / "new")
    with pytest.raises(NewleafError, match="If 'rust' is the class"):
        read_examples(tmp_path / "new")


def test_a_folder_that_grows_and_moves_counts_each_file_once_under_its_newest_path(photos, tmp_path):
    rows = corpus.rows("d", 3, 30)
    photos.discover(write_folder(tmp_path / "in", rows[:20], flat=True))
    photos.discover(write_folder(tmp_path / "in", rows[20:], flat=True))
    shutil.rmtree(photos.path / "image-store")
    (candidate,) = photos.discover((tmp_path / "in").rename(tmp_path / "archive")).candidates
    assert candidate.frequency == candidate.size > 20
    assert all(Path(member).is_file() for member in candidate.members)
    assert photos.discover().candidates == [candidate]


def test_a_table_of_texts_may_mention_photos_and_one_of_images_may_have_blank_texts(tmp_path):
    PHOTO.save(tmp_path / "1.png")
    for table, given in [("text,photo,label\nhello,1.png,a", "hello"), ("image,text,label\n1.png,,a", Image(PHOTO))]:
        (tmp_path / "d.csv").write_text(table)
        assert corpus.inputs(read_examples(tmp_path / "d.csv").examples) == [given]


def test_lists_name_images_from_their_own_folder(tmp_path):
    (tmp_path / "photos").mkdir()
    PHOTO.save(tmp_path / "photos/17.png")
    (tmp_path / "d.csv").write_text("Image;Label;Group\nphotos\\17.png;dent;claim-481\n")
    corpus.write_jsonl(tmp_path / "d.jsonl", [{"image": "photos/17.png", "label": "dent", "group": "claim-481"}])
    expected = Example(PHOTO, "dent", group="claim-481")
    assert read_examples(tmp_path / "d.csv", tmp_path / "d.jsonl").examples == [expected, expected]
    for record, cause in [({"image": "18.png"}, "no image '18.png'"), ({"image": "x", "text": "y"}, "both")]:
        with pytest.raises(NewleafError, match=f"row 1: .*{cause}"):
            read_examples(corpus.write_jsonl(tmp_path / "d.jsonl", [{**record, "label": "a"}]))


def test_every_form_of_an_image_gets_the_same_answer(photos, tmp_path):
    picture = pictures.picture(corpus.rows("b", 1, 1, seed=1)[0].text)
    picture.save(path := tmp_path / "b.png")
    answers = [photos.predict(given) for given in (path, str(path), path.read_bytes(), picture, Image(path, "mine"))]
    assert [answer.input for answer in answers] == [str(path), str(path), "image", "image", "mine"]
    assert len({(answer.best_guess, answer.novelty) for answer in answers}) == 1 and answers[0].best_guess == "b"


def test_the_loop_goes_on_after_its_folders_are_gone(vision_encoder, tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folder(Path("data"), corpus.classes("abc", 40))
    write_folder(Path("traffic"), corpus.rows("d", 3, 30) + corpus.classes("abc", 10, seed=1), flat=True)
    shutil.make_archive("traffic", "zip", "traffic")
    assert run("train", "p", "data", "--encoder", vision_encoder, "--json").data["classes"] == 3
    (candidate,) = run("discover", "p", "traffic.zip", "--json").data["candidates"]
    hidden = {f"traffic.zip/{example.text}.png" for example in corpus.rows("d", 3, 30)}
    assert set(candidate["members"]) <= hidden and candidate["size"] >= 25 and candidate["is_new"]
    assert "already in the inbox" in run("discover", "p", "traffic.zip").stderr
    sheet = np.array(PIL.Image.open(candidate["contact_sheet"]), int)
    first = pictures.picture(Path(candidate["members"][0]).stem).resize((128, 128))
    assert np.abs(sheet[6:134, 6:134] - first).mean() < 1

    for folder in ("data", "traffic", "p/cache"):
        shutil.rmtree(folder)
    Path("traffic.zip").unlink()
    run("accept", "p", candidate["id"], "--as", "d")
    assert run("grow", "p", "--json").data["changes"]["new_classes"] == ["d"]
    write_folder(Path("test"), corpus.classes("abcd", 5, seed=2))
    assert run("evaluate", "p", "test", "--json").data["accuracy"] == 1
    answers = run("predict", "p", "test/d", "--json").data
    assert {(Path(answer["input"]).parent.name, answer["ranking"][0]["label"]) for answer in answers} == {("d", "d")}

    run("convert", "p", "out/new.jsonl", "--new")
    write_folder(Path("again"), corpus.classes("abc", 40))
    assert "not in these files" in run("train", "p", "again", status=1).stderr
    assert run("train", "p", "again", "out/new.jsonl", "--json").data["changes"]["added"] == 0
    assert run("grow", "p", "again", "--json").data["gate"] is None


def test_a_list_written_from_a_folder_points_to_its_files(tmp_path, run):
    folder = write_folder(tmp_path / "data", corpus.classes("ab", 2))
    run("convert", folder, tmp_path / "lists/d.jsonl")
    assert json.loads((tmp_path / "lists/d.jsonl").read_text().splitlines()[0])["image"].startswith("../data/a/")
    assert read_examples(tmp_path / "lists/d.jsonl").examples == read_examples(folder).examples


def test_a_lost_copy_is_named_and_comes_back_with_its_image(photos, image_kind):
    shutil.rmtree(photos.path / "image-store")
    shutil.rmtree(photos.path / "cache")
    with pytest.raises(NewleafError, match=r"image-store.* is missing"):
        photos.grow(image_kind.rows("d", 3))
    assert photos.train(image_kind.examples()).live
    assert len(list((photos.path / "image-store").iterdir())) == 3 * image_kind.size


def test_one_picture_under_two_labels_is_reported_by_name(photos):
    notes = photos.grow([Example(Image(PHOTO, f"{label}/1.png"), label) for label in "ab"]).notes
    assert "'a/1.png' is labelled 'a' and 'b'. See example 1 ('a'), example 2 ('b')." in notes[0]


def test_text_and_images_do_not_mix(photos, project, encoder, vision_encoder, tmp_path, run):
    folder = write_folder(tmp_path / "data", corpus.classes("ab", 3))
    texts = corpus.write_jsonl(tmp_path / "d.jsonl", corpus.classes("ab", 3))
    for path, wrong, one, takes in [
        (photos.path, texts, "where is my card", "takes images"),
        (project.path, folder, next(folder.glob("a/*")), "takes text"),
    ]:
        for command in ("train", "grow", "evaluate", "discover"):
            assert takes in run(command, path, wrong, status=1).stderr
        for words in (("grow", path, "--test", wrong), ("predict", path, one), ("predict", path, "--file", wrong)):
            assert takes in run(*words, status=1).stderr
    fresh = tmp_path / "fresh"
    assert "one kind of input" in run("train", fresh, folder, texts, status=1).stderr
    assert "takes text" in run("train", fresh, folder, "--encoder", encoder, status=1).stderr
    assert "takes images" in run("train", fresh, texts, "--encoder", vision_encoder, status=1).stderr
    assert not fresh.exists()
    assert project.predict(str(one)).input == str(one)  # in Python, a string is never a file to a model of text


@pytest.mark.slow
def test_tuning_moves_only_the_last_layers_and_learns(tmp_path):
    from safetensors.numpy import load_file

    pictures.make_encoder(tmp_path / "resnet", "resnet", bag=False)
    examples = [Example(pictures.drawn(e.text), e.label) for e in corpus.classes("abc", 150)]
    project = Project(tmp_path / "p")
    project.train(examples, encoder=tmp_path / "resnet")
    project.grow(tune=Tuning(epochs=20, patience=20, learning_rate=0.01, blend=1), force=True)
    before, after = (load_file(project.model(n).encoder.folder / "model.safetensors") for n in (1, 2))
    moved = [name for name in before if not np.array_equal(before[name], after[name])]
    assert moved and all(name.startswith("encoder.stages.1.") and "running" not in name for name in moved)
    fresh = [Example(pictures.drawn(e.text), e.label) for e in corpus.classes("abc", 50, seed=1)]
    assert project.evaluate(fresh).accuracy > project.evaluate(fresh, release=1).accuracy + 0.1
    assert newleaf.load(project.path).takes_images


@pytest.mark.parametrize("orientation", range(1, 9))
def test_strips_and_channels_give_the_pixels_that_the_whole_picture_does(monkeypatch, orientation):
    """A stored image is known by them."""
    monkeypatch.setattr("newleaf.data.pixels._STRIP_PIXELS", 10_000)
    noise = PIL.Image.fromarray(np.random.default_rng(0).integers(256, size=(300, 330, 4), dtype=np.uint8))
    noise.getexif()[ExifTags.Base.Orientation] = orientation
    upright = ImageOps.exif_transpose(noise)
    (whole := PIL.Image.new("RGB", upright.size, "white")).paste(upright, mask=upright)
    found = Image(noise).picture()
    assert min(found.size) == 256 and found.tobytes() == whole.resize(found.size).tobytes()


def test_a_picture_that_is_one_endless_line_is_refused():
    with pytest.raises(NewleafError, match="1,000,000 a side"):
        Image(b"P5 1 80000000 255 ").picture()


def test_large_pictures_take_turns_and_a_small_one_passes_them():
    budget = Budget(100)

    def take(part):
        with budget.taking(part):
            return part

    with ThreadPoolExecutor(2) as pool:
        with budget.taking(80):
            large, small = pool.submit(take, 160), pool.submit(take, 5)
            assert small.result() == 5 and not large.done()
        assert large.result() == 160
