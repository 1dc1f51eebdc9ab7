//! How many frames a video shows, and when.
//!
//! A header's own count is often missing, or includes frames that an edit hides. Listing the packets is quick, and in
//! most videos each is a frame. The others are decoded to list their frames.

use std::sync::Arc;

use serde_json::Value;
use voxlane::Result;

use super::container::Container;
use super::process::Process;
use crate::stop::Stop;

/// The packets that are decoded to see whether the first of them give frames. No codec reorders so many.
const HEAD: usize = 20;
/// An MPEG-4 packet of up to so many bytes only repeats a frame, and ffmpeg may drop it.
const EMPTY_MPEG4: u64 = 8;

pub(super) struct Timing {
    pub frames: usize,
    /// In seconds since the first frame; none if the video has no time stamps, or they run backwards.
    pub times: Option<Arc<[f64]>>,
    /// The mean time between frames in seconds.
    pub interval: Option<f64>,
    /// Whether the first frames may refer to others that were cut off.
    pub may_be_cut: bool,
}

/// A time in ticks of the stream's clock, if it is known.
type Stamp = Option<i64>;

#[derive(Clone, Copy, Default)]
struct Packet {
    /// When it is shown.
    pts: Stamp,
    /// When it is decoded.
    dts: Stamp,
    size: u64,
    is_key: bool,
    /// Whether an edit hides it.
    is_hidden: bool,
}

impl Timing {
    /// Starts to list the packets.
    pub fn start_listing(container: &Container) -> Result<Process> {
        listing(container, "packet=pts,dts,size,pos,flags", &[])
    }

    /// `stream` is ffprobe's entry.
    pub fn new(container: &Container, stream: &Value, listing: Process, stop: &Stop) -> Result<Self> {
        let packets = packets(container, listing, stop)?;
        let head = &packets[..packets.len().min(HEAD)];
        let delay = stream["has_b_frames"].as_u64().unwrap_or(0) as usize;
        let is_leading = |packet: &Packet| packet.pts.is_none() || packet.pts < head[0].pts;
        let may_be_cut = head.first().is_some_and(|first| !first.is_key) || (delay > 0 && head.iter().any(is_leading));
        // Each field can be a packet of its own.
        let is_interlaced = stream["field_order"].as_str().is_some_and(|order| order.starts_with(['t', 'b']));

        let hides_frames = match stream["codec_name"].as_str() {
            Some("vp8") => true,
            Some("mpeg4") => packets.iter().any(|packet| packet.size <= EMPTY_MPEG4),
            _ => packets.iter().any(|packet| packet.size == 0),
        };
        let loses_frames = || -> Result<bool> {
            let decoded = decoded_stamps(container, &["-read_intervals", &format!("%+#{HEAD}")], stop)?;
            Ok(decoded.len() != head.iter().filter(|packet| !packet.is_hidden).count())
        };
        let stamps = if hides_frames || ((may_be_cut || is_interlaced) && loses_frames()?) {
            decoded_stamps(container, &[], stop)?
        } else {
            packet_stamps(&packets, delay)
        };
        if stamps.is_empty() {
            return Err(container.input.damaged("the video has no frames"));
        }

        let period = |key| fraction(&stream[key]).map(|[frames, seconds]| seconds / frames);
        let nominal = period("avg_frame_rate").or_else(|| period("r_frame_rate"));
        let frames = stamps.len();
        let mut timing = Self { frames, times: None, interval: nominal, may_be_cut };
        if let Some([seconds, ticks]) = fraction(&stream["time_base"])
            && let Some(elapsed) = elapsed(&stamps, nominal.map(|step| step * ticks / seconds))
        {
            // Dividing last rounds once.
            let span = elapsed[frames - 1] * seconds;
            timing.interval = (span > 0.0).then(|| span / (ticks * (frames - 1) as f64)).or(nominal);
            timing.times = Some(elapsed.iter().map(|own| own * seconds / ticks).collect());
        }
        Ok(timing)
    }
}

/// The two parts of a positive fraction.
fn fraction(text: &Value) -> Option<[f64; 2]> {
    let (above, below) = text.as_str()?.split_once('/')?;
    let positive = |part: &str| part.parse::<u32>().ok().filter(|&part| part > 0).map(f64::from);
    Some([positive(above)?, positive(below)?])
}

/// The ticks from the first frame to each, unless they run backwards. A frame without a stamp comes a `step` after the
/// one before.
fn elapsed(stamps: &[Stamp], step: Option<f64>) -> Option<Vec<f64>> {
    let first = stamps[0]?;
    let mut elapsed: Vec<f64> = Vec::with_capacity(stamps.len());
    for stamp in stamps {
        elapsed.push(match stamp {
            Some(stamp) => stamp.checked_sub(first)? as f64,
            None => elapsed.last()? + step?,
        });
    }
    elapsed.is_sorted().then_some(elapsed)
}

/// The stamp of each frame, if every packet is one, and the decoder holds `delay` frames back.
fn packet_stamps(packets: &[Packet], delay: usize) -> Vec<Stamp> {
    let shown = || packets.iter().filter(|packet| !packet.is_hidden);
    if shown().any(|packet| packet.pts.is_none()) {
        // A frame is shown when the packet that pushes it out is decoded.
        let pushing = shown().skip(delay).map(|packet| packet.dts);
        return pushing.chain(std::iter::repeat(None)).take(shown().count()).collect();
    }
    let mut stamps = Vec::from_iter(shown().map(|packet| packet.pts));
    // A key frame is shown after all that were decoded before it, unless the clock has started again.
    let mut latest = None;
    let keeps_order = |packet: &Packet| {
        latest = latest.max(packet.pts);
        !packet.is_key || packet.pts == latest
    };
    if shown().all(keeps_order) {
        stamps.sort_unstable();
    }
    stamps
}

/// The stamp of each frame that the decoder gives, under further `options` of ffprobe.
fn decoded_stamps(container: &Container, options: &[&str], stop: &Stop) -> Result<Vec<Stamp>> {
    let hasty = ["-threads", "0", "-skip_loop_filter", "all"];
    let mut stamps = Vec::new();
    list(listing(container, "frame=best_effort_timestamp", &[&hasty, options].concat())?, stop, |key, value| {
        stamps.extend((key == "best_effort_timestamp").then(|| value.parse().ok()));
    })?;
    Ok(stamps)
}

fn packets(container: &Container, listing: Process, stop: &Stop) -> Result<Vec<Packet>> {
    let (mut packets, mut packet, mut position) = (Vec::new(), Packet::default(), 0u64);
    list(listing, stop, |key, value| match key {
        "pts" => packet.pts = value.parse().ok(),
        "dts" => packet.dts = value.parse().ok(),
        "size" => packet.size = value.parse().unwrap_or(0),
        "pos" => position = value.parse().unwrap_or(0),
        "flags" => packets.push(Packet { is_key: value.contains('K'), is_hidden: value.contains('D'), ..packet }),
        _ => {}
    })?;
    // ffmpeg drops a partial frame at the end of a y4m file without a word.
    let end = position.saturating_add(packet.size).saturating_add(b"FRAME\n".len() as u64);
    if container.demuxer == "yuv4mpegpipe" && end < container.input.len {
        return Err(container.input.damaged(format!("the video ends in the middle of frame {}", packets.len() + 1)));
    }
    Ok(packets)
}

fn listing(container: &Container, entries: &str, options: &[&str]) -> Result<Process> {
    container.probe(&[options, &["-show_entries", entries, "-of", "default=nw=1"]].concat())
}

/// Gives `take` the key and the value of each entry of a [`listing`].
fn list(mut process: Process, stop: &Stop, mut take: impl FnMut(&str, &str)) -> Result<()> {
    let mut text = String::new();
    while let Some(piece) = process.next(stop)? {
        text += &String::from_utf8_lossy(&piece);
        let whole = text.rfind('\n').map_or(0, |end| end + 1);
        text[..whole].lines().filter_map(|line| line.split_once('=')).for_each(|(key, value)| take(key, value));
        text.drain(..whole);
    }
    Ok(())
}
