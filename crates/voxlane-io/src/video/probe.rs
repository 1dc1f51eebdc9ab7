//! What `ffprobe` says about a video without decoding it.

use serde_json::Value;
use voxlane::{Error, Result};

use super::container::Container;
use super::process::Process;
use crate::stop::Stop;

/// The description takes some 200 KB, nearly all for the list of pixel formats.
const MAX_DESCRIPTION: usize = 16 << 20;

/// The first video stream of a file.
pub(super) struct Stream {
    pub frames: usize,
    pub height: usize,
    pub width: usize,
    /// The mean time between frames in seconds.
    pub interval: Option<f64>,
    pub rgb: bool,
    /// Whether the grey values are one plane of several.
    pub has_luma: bool,
    /// Per sample, at most 16.
    pub bits: u64,
    /// Whether ffmpeg is of version 6 or later, which prefers `-fps_mode` to `-vsync`.
    pub modern: bool,
}

pub(super) fn stream(container: &Container, stop: &Stop) -> Result<Stream> {
    let input = &container.input;
    let description = describe(container, stop)?;
    let stream = &description["streams"][0];
    if stream.is_null() {
        return Err(Error::format(&input.path, "the file has no video stream; name a file with pictures"));
    }
    let named = |list: &str, name: &Value| description[list].as_array()?.iter().find(|entry| entry["name"] == *name);
    let length = |key: &str| stream[key].as_u64().and_then(|len| usize::try_from(len).ok()).filter(|&len| len > 0);
    let (Some(height), Some(width), Some(pixels)) =
        (length("height"), length("width"), named("pixel_formats", &stream["pix_fmt"]))
    else {
        return Err(input.damaged("ffprobe finds no size or pixel format in the video"));
    };
    let name = pixels["name"].as_str().unwrap_or_default();
    let bits = pixels["components"][0]["bit_depth"].as_u64().unwrap_or(8);
    if bits > 16 || ["bayer", "xyz", "f16"].iter().any(|kind| name.contains(kind)) {
        let remedy = "export it as grey, YUV or RGB integers of up to 16 bits";
        return Err(Error::format(&input.path, format!("the pixel format {name} is not supported; {remedy}")));
    }
    let rgb = pixels["flags"]["rgb"] == 1 || pixels["flags"]["palette"] == 1;
    let interval = |key: &str| {
        let (frames, seconds) = stream[key].as_str()?.split_once('/')?;
        Some(seconds.parse::<f64>().ok()? / frames.parse::<f64>().ok()?).filter(|step| step.is_finite() && *step > 0.0)
    };
    let library = named("library_versions", &"libavformat".into());
    Ok(Stream {
        frames: count_frames(container, stop)?,
        height,
        width,
        interval: interval("avg_frame_rate").or_else(|| interval("r_frame_rate")),
        rgb,
        has_luma: !rgb && pixels["nb_components"] != 1,
        bits,
        modern: library.and_then(|library| library["major"].as_u64()).is_none_or(|major| major >= 60),
    })
}

fn ffprobe(container: &Container, options: &[&str]) -> Result<Process> {
    let command = container.command("ffprobe", &[&["-select_streams", "V:0"], options].concat());
    Process::start(command, &container.input.path)
}

fn describe(container: &Container, stop: &Stop) -> Result<Value> {
    let entries = "stream=width,height,pix_fmt,avg_frame_rate,r_frame_rate";
    let options = ["-show_entries", entries, "-show_pixel_formats", "-show_library_versions", "-of", "json=c=1"];
    let mut process = ffprobe(container, &options)?;
    let mut text = Vec::new();
    while let Some(piece) = process.next(stop)?.filter(|_| text.len() < MAX_DESCRIPTION) {
        text.extend(piece);
    }
    serde_json::from_slice(&text).map_err(|error| {
        Error::format(&container.input.path, format!("ffprobe's answer is not JSON ({error}); reinstall ffmpeg"))
    })
}

/// Counts the packets that are shown. A header's own count is often missing, or includes frames that an edit hides.
fn count_frames(container: &Container, stop: &Stop) -> Result<usize> {
    let input = &container.input;
    let mut process = ffprobe(container, &["-show_entries", "packet=size,pos,flags", "-of", "default=nw=1"])?;
    let (mut frames, mut size, mut position) = (0, 0u64, 0u64);
    let mut text = String::new();
    while let Some(piece) = process.next(stop)? {
        text += &String::from_utf8_lossy(&piece);
        let whole = text.rfind('\n').map_or(0, |end| end + 1);
        for line in text[..whole].lines() {
            match line.split_once('=') {
                Some(("flags", flags)) if !flags.contains('D') => frames += 1,
                Some(("size", value)) => size = value.parse().unwrap_or(0),
                Some(("pos", value)) => position = value.parse().unwrap_or(0),
                _ => {}
            }
        }
        text.drain(..whole);
    }
    if frames == 0 {
        return Err(input.damaged("the video has no frames"));
    }
    // ffmpeg drops a partial frame at the end of a y4m file without a word.
    let end = position.saturating_add(size).saturating_add(b"FRAME\n".len() as u64);
    if container.demuxer == "yuv4mpegpipe" && end < input.len {
        return Err(input.damaged(format!("the video ends in the middle of frame {}", frames + 1)));
    }
    Ok(frames)
}
