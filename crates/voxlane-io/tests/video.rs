//! Video, which needs `ffmpeg`.

use std::process::Command;

use voxlane::{Arrays, Call, Job, Options, Pipeline, Source};
use voxlane_io::OpenOptions;

#[test]
fn grey_colours_and_times() {
    if Command::new("ffmpeg").arg("-version").output().is_err() {
        return eprintln!("skipped: ffmpeg is not on PATH");
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.y4m");
    // Black, white and red.
    let frames = [[16, 128, 128], [235, 128, 128], [81, 90, 240]].map(|yuv| [&b"FRAME\n"[..], &yuv].concat());
    std::fs::write(&path, [&b"YUV4MPEG2 W1 H1 F4:1 C444\n"[..], &frames.concat()].concat()).unwrap();

    let grey = voxlane_io::read(&path).unwrap();
    assert_eq!(grey.data.as_bytes(), [0, 255, 76]);
    assert_eq!(*grey.meta.times.unwrap(), [0.0, 0.25, 0.5]);

    let video = OpenOptions::new().color(true).open(&path).unwrap();
    assert_eq!(video.to_array().unwrap().as_bytes(), [0, 0, 0, 255, 255, 255, 254, 0, 0]);
    let plan = Pipeline::new().centroid().plan(&Call::new(video.outline())).unwrap();
    let table = plan.table(Arrays::of(&video as &dyn Source), Options::new()).unwrap();
    assert_eq!(table.column("time").unwrap().as_slice::<f64>().unwrap()[2..7], [0.0, 0.25, 0.25, 0.25, 0.5]);
}
