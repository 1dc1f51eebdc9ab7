//! Which part of a video's frames a player shows, and which way up.

use std::ops::Range;

use serde_json::Value;

use super::header::Header;
use crate::orientation::Orientation;

pub(super) struct Framing {
    /// The height and width of a decoded frame.
    stored: [u64; 2],
    /// The rows and the columns of a decoded frame that are kept, before it is turned.
    window: [Range<u64>; 2],
    orientation: Orientation,
}

impl Framing {
    /// From the height and width of the decoded frames, and ffprobe's entries for the `stream` and its first `frame`.
    pub fn new(size: [usize; 2], header: Header, stream: &Value, frame: &Value) -> Result<Self, String> {
        let stored = size.map(|len| len as u64);
        let window = header.window.unwrap_or(stored.map(|len| 0..len));
        if window.iter().any(Range::is_empty) {
            let [height, width] = size;
            return Err(format!(
                "the cropping leaves nothing of the {width} x {height} pixels; export the video again"
            ));
        }
        let orient = |matrix: [f64; 4]| {
            Orientation::of_matrix(matrix).ok_or_else(|| {
                let degrees = matrix[1].atan2(matrix[0]).to_degrees();
                format!("the video is skewed, or rotated by {degrees:.0} degrees; export it upright with ffmpeg")
            })
        };
        let orientation = header.matrix.or(display_matrix(stream)).map(orient).transpose()?.unwrap_or_default();
        // Players differ on these, and some turn only the frames that carry one.
        if display_matrix(frame).map(orient).transpose()?.is_some_and(|own| !own.is_upright() && own != orientation) {
            let remedy = "export it upright with ffmpeg";
            return Err(format!("the video's orientation is in its frames (SEI or EXIF), not its container; {remedy}"));
        }
        Ok(Self { stored, window, orientation })
    }

    /// The height and width that are shown.
    pub fn size(&self) -> [usize; 2] {
        self.orientation.shown(self.window.clone().map(|span| (span.end - span.start) as usize))
    }

    /// The filters that do this to frames without subsampled colours.
    pub fn filters(&self) -> String {
        let ([rows, columns], Orientation { transposes, flips_x, flips_y }) = (&self.window, self.orientation);
        // Only the margins are given, so that frames of another size do not pass for these.
        let (lost_rows, lost_columns) =
            (self.stored[0] - rows.end + rows.start, self.stored[1] - columns.end + columns.start);
        let crop = format!("crop=iw-{lost_columns}:ih-{lost_rows}:{}:{}", columns.start, rows.start);
        let turns = [(transposes, ",transpose=cclock_flip"), (flips_x, ",hflip"), (flips_y, ",vflip")];
        turns.iter().filter(|(is_needed, _)| *is_needed).fold(crop, |filters, (_, turn)| filters + turn)
    }
}

/// The upper left corner of the display matrix of a stream or frame, which ffprobe prints as three numbered rows.
fn display_matrix(entry: &Value) -> Option<[f64; 4]> {
    let text = entry["side_data_list"].as_array()?.iter().find_map(|data| data["displaymatrix"].as_str())?;
    let cells: Vec<f64> = text.split_whitespace().filter_map(|cell| cell.parse().ok()).collect();
    let &[a, b, _, c, d, ..] = &cells[..] else { return None };
    Some([a, b, c, d])
}
