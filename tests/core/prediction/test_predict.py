import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing

import cv2
import numpy as np
import pytest
from PIL import Image
from rosbags.highlevel import AnyReader

from bags import STAMPS, image, read_bag, stamp_ns, transform, write_bag, write_drive, write_messages
from helpers import ROOT, SHARED_DATA, TINY_CLASSES, needs_shared_data, street, stripes
from seg_core.cli import main
from seg_core.media.images import encode_image, write_image
from seg_core.media.opening import open_source
from seg_core.media.video import VideoWriter
from videos import write_video

RGB, LABELS = stripes()


def read(path):
    return np.asarray(Image.open(path))


def labelled(folder):
    return sorted(str(path.relative_to(folder / "out/labels"))[:-4] for path in folder.glob("out/labels/**/*.png"))


def in_a_process(arguments, **options):
    command = [sys.executable, "-m", "seg_core", *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True, **options)


@pytest.fixture
def predict(tiny_model, tmp_path):
    return lambda source, *more: ("predict", source, "--out", tmp_path / "out", "--model", tiny_model, *more)


def test_a_folder_as_people_keep_it(seg, predict, tmp_path):
    for name in ("frame 10.PNG", "frame 9.jpg", "é.png"):
        write_image(tmp_path / "in" / name, RGB)
    for stray in ("._frame 9.jpg", "notes.txt"):
        (tmp_path / "in" / stray).write_text("stray")
    seg(*predict(tmp_path / "in"))
    names = [frame.name for frame in open_source(tmp_path / "in").frames()]
    assert names == ["frame 9", "frame 10", "é"]
    for name in names:
        assert np.array_equal(read(tmp_path / f"out/labels/{name}.png"), LABELS)
        assert read(tmp_path / f"out/overlays/{name}.jpg").shape == RGB.shape


def test_a_photo_is_labelled_as_it_is_shown(seg, predict, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save(tmp_path / "photo.jpg", exif=exif)
    seg(*predict(tmp_path / "photo.jpg"))
    assert np.array_equal(read(tmp_path / "out/labels/photo.png"), LABELS)


def test_a_video_gives_a_mask_a_frame_and_a_video(seg, predict, tmp_path):
    with closing(VideoWriter(tmp_path / "100%d.mp4", 12)) as video:
        for _ in range(5):
            video.write(RGB)
    seg(*predict(tmp_path / "100%d.mp4"))
    assert [(read(path) == LABELS).all() for path in (tmp_path / "out/labels").iterdir()] == [True] * 5
    assert open_source(tmp_path / "out/overlay.mp4")[1:3] == pytest.approx((5, 12))


def test_a_video_cut_short_is_an_error(refused, predict, tmp_path):
    with closing(VideoWriter(tmp_path / "drive.avi", 30)) as video:
        for index in range(40):
            video.write(street(96, 64, index)[0])
    whole = (tmp_path / "drive.avi").read_bytes()
    (tmp_path / "drive.avi").write_bytes(whole[: len(whole) // 2])
    assert "truncated" in refused(*predict(tmp_path / "drive.avi"))


def test_results_are_replaced_only_when_asked_and_only_by_results(seg, refused, predict, tmp_path):
    write_image(tmp_path / "a.png", RGB)
    (tmp_path / "bad.png").write_text("junk")
    seg(*predict(tmp_path / "a.png"))
    assert "--overwrite" in refused(*predict(tmp_path / "a.png"))
    assert "bad.png" in refused(*predict(tmp_path / "bad.png", "--overwrite"))
    assert "replace the source" in refused(*predict(tmp_path / "out/overlays", "--overwrite"))
    assert (tmp_path / "out/labels/a.png").exists()
    seg(*predict(tmp_path / "a.png", "--overwrite"))


def test_a_data_sets_own_labels_and_bag_are_never_replaced(seg, refused, predict, tmp_path):
    images, mine = tmp_path / "out/images", [tmp_path / "out/labels/a.png", tmp_path / "out/bag/drive.png"]
    for path in (images / "a.png", *mine):
        write_image(path, RGB)
    for more in ((), ("--overwrite",)):
        line = refused(*predict(images, *more))
        assert "labels/a.png is not a result of ours" in line and "--overwrite" not in line
    assert np.array_equal(read(mine[0]), RGB)
    shutil.rmtree(tmp_path / "out/labels")
    assert "drive.png is not a result of ours" in refused(*predict(images, "--overwrite", "--bag"))
    seg(*predict(images, "--overwrite"))
    assert np.array_equal(read(mine[1]), RGB)


def test_no_result_of_an_earlier_run_is_left_among_the_new(seg, predict, tmp_path):
    write_image(tmp_path / "a.png", RGB)
    for _ in range(2):
        seg(*predict(write_video(tmp_path / "a.mp4", 3), "--bag", "--overwrite"))
    seg(*predict(tmp_path / "a.png", "--overwrite"))
    names = {str(path.relative_to(tmp_path / "out")) for path in tmp_path.glob("out/**/[!.]*")}
    assert names == {"labels", "labels/a.png", "overlays", "overlays/a.jpg", "frames.csv"}


@pytest.mark.parametrize("full", ["overlay.mp4", "bag"])
def test_a_full_disk_is_one_line(predict, tmp_path, full):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    if full == "bag":
        incompressible = transform(1, np.random.default_rng(0).bytes(50_000).hex())
        source = write_messages(tmp_path / "in", "mcap", [("/tf", 1, incompressible), ("/eye", 2, image(2))])
        command = predict(source, "--bag")
    else:
        command = predict(write_video(tmp_path / "a.mp4", 60))
    process = in_a_process(command, preexec_fn=limit)
    (line,) = process.communicate(timeout=120)[1].splitlines()
    assert process.returncode == 1 and "File too large" in line and f"out/{full}" in line


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_leaves_every_result_readable(refused, predict, tmp_path, number):
    command = predict(write_video(tmp_path / "a.avi", 1500, "mjpeg"), "--bag", "--overwrite")
    # A shell starts background jobs, as these tests may be, with Ctrl-C ignored.
    process = in_a_process(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while not (tmp_path / "out/labels/000003.png").exists() and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(signal.SIGSTOP)
    try:
        assert "another run is writing" in refused(*command)
    finally:
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
    assert "Stopped after" in process.communicate(timeout=120)[1] and process.returncode == 128 + number
    count = len(labelled(tmp_path))
    assert 3 < count < 1500 and len(read_bag(tmp_path / "out/bag")["/segmentation/labels"]) == count
    assert len(list(open_source(tmp_path / "out/overlay.mp4").frames())) == count


def test_what_is_passed_over_is_named_and_sub_folders_can_be_taken(predict, tmp_path, capfd):
    for name in ("a.png", "left/a.png", "right/deep/a.png"):
        write_image(tmp_path / name, RGB)
    (tmp_path / "b.xcf").write_text("a photo")
    (tmp_path / "left/loop").symlink_to(tmp_path)
    assert main(list(map(str, predict(tmp_path)))) == 0
    said = capfd.readouterr().err
    assert "not images: b.xcf" in said and "sub-folder(s): left, right" in said and labelled(tmp_path) == ["a"]
    assert main(list(map(str, predict(tmp_path, "--recursive", "--overwrite")))) == 0
    assert labelled(tmp_path) == ["a", "left/a", "right/deep/a"]


@pytest.mark.parametrize(
    ("options", "numbers"),
    [
        ("--every 12", [0, 12, 24]),
        ("--start 3 --end 8 --every 2", [3, 5, 7]),
        ("--start 0.2s --end 0:00.32", [5, 6, 7]),
        ("--start 1s --end 27", [25, 26]),
    ],
)
def test_a_range_keeps_the_frames_own_numbers(seg, predict, tmp_path, options, numbers):
    seg(*predict(write_video(tmp_path / "a.mp4", 30), *options.split()))
    assert list(map(int, labelled(tmp_path))) == numbers


def test_a_bad_range_is_one_line_and_leaves_nothing(refused, predict, tmp_path):
    video = write_video(tmp_path / "a.mp4", 5)
    assert "none of the source's 5 frames" in refused(*predict(video, "--start", "9"))
    assert "'soon' is neither a frame number nor a time" in refused(*predict(video, "--end", "soon"))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("suffix", "more", "divisor"), [("png", (), 1), ("tif", (), 1), ("png", ("--bit-depth", 13), 2)]
)
def test_image_files_of_12_bits_in_16_are_scaled(seg, predict, tmp_path, suffix, more, divisor):
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), RGB[..., ::-1].astype(np.uint16) << 4)
    seg(*predict(tmp_path / f"a.{suffix}", "--bag", "--opacity", 0, *more))
    assert np.array_equal(read_bag(tmp_path / "out/bag")["/segmentation/overlay"][0].data, RGB.ravel() // divisor)


@pytest.mark.parametrize("storage", ["ros1", "db3_message"])
def test_the_bag_has_the_classes_and_the_sources_calibration(seg, predict, tmp_path, storage):
    drive = write_drive(tmp_path / "drive", storage)
    seg(*predict(drive, "--bag"))
    topics = read_bag(tmp_path / "out/bag")
    assert {topic: len(messages) for topic, messages in topics.items()} == {
        **dict.fromkeys(("/segmentation/labels", "/segmentation/overlay", "/front/camera_info", "/tf"), 4),
        "/segmentation/label_info": 1,
        "/tf_static": 2,
    }
    classes = topics["/segmentation/label_info"][0].class_map
    assert [(each.class_id, each.class_name) for each in classes] == list(enumerate(TINY_CLASSES))
    assert list(map(stamp_ns, topics["/front/camera_info"])) == STAMPS
    assert (tmp_path / "out/bag/bag.mcap").stat().st_size < RGB.nbytes
    seg(*predict(drive, "--bag", "--start", 3, "--overwrite"))
    topics = read_bag(tmp_path / "out/bag")
    assert len(topics["/tf_static"]) == 2 and STAMPS[3] in map(stamp_ns, topics["/front/camera_info"])


def test_a_cameras_mounting_and_groups(seg, refused, predict, tmp_path):
    bag = write_bag(tmp_path / "bag", "db3", ["/eye"])
    assert "crop" in refused(*predict(bag, "--crop", "0,0,500,32"))
    assert "'sky' is not one of" in refused(*predict(bag, "--group", "up=sky"))
    seg(*predict(bag, "--rotate", 180, "--crop", "0,0,96,32", "--group", "edges=red+blue", "--bag"))
    expected = np.vstack([LABELS[:32], np.full((32, 96), 255)])
    edges = np.isin(expected, (0, 2)) * 255
    assert np.array_equal(read(tmp_path / "out/labels/000003.png"), expected)
    assert np.array_equal(read(tmp_path / "out/groups/edges/000003.png"), edges)
    assert np.array_equal(read_bag(tmp_path / "out/bag")["/segmentation/groups/edges"][3].data, edges.ravel())


def test_blind_frames_are_counted_and_left_unlabelled(predict, tmp_path, capfd):
    write_image(tmp_path / "in/a.png", street(320, 180)[0])
    write_image(tmp_path / "in/b.png", np.zeros((180, 320, 3), np.uint8))
    for more, is_checked in (((), True), (("--no-blind-check", "--overwrite"), False)):
        assert main(list(map(str, predict(tmp_path / "in", *more)))) == 0
        assert ("1 frame(s) were blind" in capfd.readouterr().err) == is_checked
        assert (read(tmp_path / "out/labels/b.png") == 255).all() == is_checked


def test_a_bad_frame_is_skipped_and_the_exit_code_says_so(predict, tmp_path, capfd):
    write_image(tmp_path / "in/b.png", RGB)
    (tmp_path / "in/a.png").write_text("junk")
    assert main(list(map(str, predict(tmp_path / "in")))) == 1
    assert "labelled 1 frames and skipped 1" in capfd.readouterr().err
    assert (tmp_path / "out/labels/b.png").exists()


def test_bad_input_is_one_line(refused, predict, tmp_path):
    write_image(tmp_path / "in/a.png", RGB)
    write_image(tmp_path / "in/a.jpg", RGB)
    for name in ("junk.mp4", "junk.bag", "junk.mcap"):
        (tmp_path / name).write_text("junk")
        assert name in refused(*predict(tmp_path / name))
    (tmp_path / "cut.png").write_bytes(encode_image(street()[0], ".png")[:9000])
    photo = tmp_path / "in/a.png"
    assert "truncated" in refused(*predict(tmp_path / "cut.png"))
    assert "no such file" in refused(*predict(tmp_path / "absent.png"))
    assert "2 images are named a" in refused(*predict(tmp_path / "in"))
    assert "--colour" in refused(*predict(photo, "--colour"))
    assert "unknown backend 'tpu'" in refused(*predict(photo, "--backend", "tpu"))
    assert "not a size" in refused(*predict(photo, "--size", "big"))
    assert "not a model folder" in refused("predict", photo, "--out", tmp_path / "out", "--model", tmp_path)


@pytest.mark.parametrize("storage", ["ros1", "mcap", "db3"])
@pytest.mark.parametrize("topic", ["/camera/image", "/camera/image/compressed"])
def test_bags_in_and_out_keep_their_stamps(seg, predict, tmp_path, storage, topic):
    bag = write_bag(tmp_path / ("in.bag" if storage == "ros1" else "in"), storage, [topic, "/camera/depth/image"])
    seg(*predict(bag, "--bag"))
    with AnyReader([tmp_path / "out/bag"]) as reader:
        links = [link for link in reader.connections if link.topic == "/segmentation/labels"]
        masks = [(time, reader.deserialize(data, link.msgtype)) for link, time, data in reader.messages(links)]
    assert [mask.header.stamp.sec * 10**9 + mask.header.stamp.nanosec for _, mask in masks] == STAMPS
    assert [time - 5 for time, _ in masks] == STAMPS
    assert masks[0][1].header.frame_id == "eye" and np.array_equal(masks[0][1].data, LABELS.ravel())


@pytest.mark.parametrize("storage", ["ros1", "mcap", "db3"])
def test_a_bags_topics_are_listed_and_truncation_is_named(seg, refused, predict, tmp_path, storage):
    bag = write_bag(tmp_path / ("in.bag" if storage == "ros1" else "in"), storage, ["/left", "/right"])
    file = bag if bag.is_file() else next(bag.glob(f"*.{storage}"))
    assert "/left, /right" in refused(*predict(bag))
    assert "4 frame" in seg(*predict(file, "--topic", "left"))
    shutil.rmtree(tmp_path / "out")
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert "truncated" in refused(*predict(bag, "--topic", "/left"))


@needs_shared_data
@pytest.mark.parametrize("name", ["spot_raw.bag", "spot_compressed.bag"])
def test_a_real_robots_bags(seg, refused, predict, tmp_path, name):
    bag = SHARED_DATA / "bags" / name
    assert "depth" in refused(*predict(bag, "--topic", "/spot/depth/frontleft/image"))
    for camera in ("frontleft", "hand_color"):
        seg(*predict(bag, "--topic", f"/spot/camera/{camera}/image", "--overwrite"))
        assert read(tmp_path / "out/labels/000000.png").shape == (480, 640)
