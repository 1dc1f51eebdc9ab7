//! Recognising a video's container, and naming the file to `ffmpeg` so that it reads nothing else.

use std::ffi::OsString;
use std::process::Command;

use voxlane::{Error, Result};

use super::process::Process;
use crate::changes::{Stamp, Watched};
use crate::format::HEAD;
use crate::input::Input;

/// ffmpeg's name for the container that starts with `head`. None of these is a playlist.
pub(super) fn demuxer(head: &[u8]) -> Option<&'static str> {
    let has = |at: usize, signature: &[u8]| head.get(at..).is_some_and(|rest| rest.starts_with(signature));
    let is_binary = head.contains(&0);
    let has_packets = |first: usize, step: usize| (0..4).all(|packet| has(first + packet * step, b"G"));
    Some(match head {
        _ if has(0, b"YUV4MPEG2 ") => "yuv4mpegpipe",
        _ if has(0, b"GIF87a") || has(0, b"GIF89a") => "gif",
        _ if !is_binary && !has(0, b"\x1a\x45\xdf\xa3") => return None,
        _ if [b"ftyp", b"moov", b"mdat", b"wide", b"free"].iter().any(|atom| has(4, *atom)) => "mov",
        _ if has(0, b"RIFF") && has(8, b"AVI ") => "avi",
        [0x1a, 0x45, 0xdf, 0xa3, ..] => "matroska",
        [0, 0, 1, 0xba, ..] => "mpeg",
        [0, 0, 1, 0xb3, ..] => "mpegvideo",
        [0x30, 0x26, 0xb2, 0x75, 0x8e, 0x66, ..] => "asf",
        _ if has(0, b"FLV\x01") => "flv",
        _ if has(0, b"OggS\0") => "ogg",
        _ if has_packets(0, 188) || has_packets(4, 192) => "mpegts",
        _ => return None,
    })
}

/// A video file.
pub(super) struct Container {
    pub input: Input,
    pub demuxer: &'static str,
    /// Under the name by which ffmpeg opens it, whatever the working folder.
    pub watched: Watched,
}

impl Container {
    pub fn new(input: Input) -> Result<Self> {
        let path = &input.path;
        if input.gzipped {
            return Err(Error::format(path, "this is a gzipped video; unpack it first"));
        }
        let head = input.head(HEAD)?;
        let demuxer = demuxer(&head).ok_or_else(|| input.damaged("the video has no known signature"))?;
        // ffmpeg takes an AVI that was cut between two frames for a shorter one.
        if let ("avi", &[_, _, _, _, a, b, c, d, ..]) = (demuxer, &head[..]) {
            match u32::from_le_bytes([a, b, c, d]) {
                u32::MAX => {} // Written to a pipe.
                len => input.check_holds(u128::from(len) + 8, "an AVI video")?,
            }
        }
        let absolute = std::path::absolute(path).map_err(|error| Error::io(path, error))?;
        let status = input.file.metadata().map_err(|error| Error::io(path, error))?;
        Ok(Self { input, demuxer, watched: Watched { path: absolute, stamp: Stamp::of(&status) } })
    }

    /// Starts `ffprobe` on the first video stream, with `options`.
    pub fn probe(&self, options: &[&str]) -> Result<Process> {
        let command = self.command("ffprobe", &[&["-select_streams", "V:0"], options].concat());
        Process::start(command, &self.input.path, true)
    }

    /// A call of `program` that has this file as its input, with `options`, and prints only errors on stderr.
    pub fn command(&self, program: &str, options: &[&str]) -> Command {
        let mut url = OsString::from("file:");
        url.push(&self.watched.path);
        let mut command = Command::new(program);
        command.env_remove("FFREPORT").env("AV_LOG_FORCE_NOCOLOR", "1").args(["-v", "repeat+error"]).args(options);
        command.args(["-protocol_whitelist", "file", "-f", self.demuxer, "-i"]).arg(url);
        command
    }
}
