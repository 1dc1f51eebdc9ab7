//! Video, which needs `ffmpeg`.

use std::process::Command;

use voxlane::{Source, View};
use voxlane_io::OpenOptions;
use voxlane_io::table::{Column, time_column};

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
    assert_eq!(grey.times.unwrap(), [0.0, 0.25, 0.5]);

    let video = OpenOptions::new().color(true).open(&path).unwrap();
    assert_eq!(video.to_array().unwrap().as_bytes(), [0, 0, 0, 255, 255, 255, 254, 0, 0]);
    let columns = [("frame", Column::Numbers(View::from_slice(&[2i64, 3, 8], &[3]).unwrap()))];
    let (name, times) = time_column(&columns, video.times().unwrap(), 9).unwrap().unwrap();
    assert_eq!((name, times.as_slice::<f64>()), ("time", Some(&[0.0, 0.25, 0.5][..])));
}
