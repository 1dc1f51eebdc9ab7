//! What `ffprobe` says about a video.

use serde_json::Value;
use voxlane::{Error, Result};

use super::container::Container;
use super::framing::Framing;
use super::header;
use super::pixels::Pixels;
use super::timing::Timing;
use crate::OpenOptions;
use crate::stop::Stop;

/// The description takes some 200 KB, nearly all for the list of pixel formats.
const MAX_DESCRIPTION: usize = 16 << 20;

/// The first video stream of a file.
pub(super) struct Stream {
    pub pixels: Pixels,
    pub framing: Framing,
    pub timing: Timing,
    /// The major and minor version of libavformat, which tell those of ffmpeg also in a build without a number.
    pub library: [u64; 2],
}

pub(super) fn stream(container: &Container, options: &OpenOptions) -> Result<Stream> {
    let input = &container.input;
    let refused = |problem: String| Error::format(&input.path, problem);
    // Starting ffprobe takes longer than its work, so both runs start together.
    let packets = Timing::start_listing(container)?;
    let description = describe(container, &options.stop)?;
    let stream = &description["streams"][0];
    if stream.is_null() {
        return Err(refused("the file has no video stream; name a file with pictures".into()));
    }
    let named = |list: &str, name: &Value| description[list].as_array()?.iter().find(|entry| entry["name"] == *name);
    let length = |key: &str| stream[key].as_u64().and_then(|len| usize::try_from(len).ok()).filter(|&len| len > 0);
    let (Some(height), Some(width), Some(format)) =
        (length("height"), length("width"), named("pixel_formats", &stream["pix_fmt"]))
    else {
        return Err(input.damaged("ffprobe finds no size or pixel format in the video"));
    };
    let header = header::read(container, [height, width]);
    let library = named("library_versions", &"libavformat".into());
    Ok(Stream {
        pixels: Pixels::new(stream, format, options.color).map_err(refused)?,
        framing: Framing::new([height, width], header, stream, &description["frames"][0]).map_err(refused)?,
        timing: Timing::new(container, stream, packets, &options.stop)?,
        library: ["major", "minor"].map(|part| library.and_then(|library| library[part].as_u64()).unwrap_or(u64::MAX)),
    })
}

fn describe(container: &Container, stop: &Stop) -> Result<Value> {
    let entries = "stream=codec_name,width,height,pix_fmt,color_range,color_space,field_order,has_b_frames,time_base,\
        avg_frame_rate,r_frame_rate:stream_side_data_list:frame_side_data_list";
    let lists = ["-show_pixel_formats", "-show_library_versions"];
    // The first frame can take a packet for each field.
    let options = ["-read_intervals", "%+#2", "-show_entries", entries, "-of", "json=c=1"];
    let mut process = container.probe(&[&lists[..], &options].concat())?;
    let mut text = Vec::new();
    while let Some(piece) = process.next(stop)?.filter(|_| text.len() < MAX_DESCRIPTION) {
        text.extend(piece);
    }
    serde_json::from_slice(&text).map_err(|error| {
        Error::format(&container.input.path, format!("ffprobe's answer is not JSON ({error}); reinstall ffmpeg"))
    })
}
