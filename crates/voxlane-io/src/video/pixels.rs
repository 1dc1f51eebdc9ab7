//! From a video's samples to the values that a player shows.
//!
//! ffmpeg only unpacks the samples. Range and colours are converted here, as its own rounding changes with its version.

use serde_json::Value;
use voxlane::DType;

/// What ffmpeg delivers.
#[derive(Clone, Copy)]
enum Samples {
    Grey,
    /// The first plane of YUV.
    Luma {
        is_planar: bool,
    },
    /// Three planes of full size, whose luma has these weights of red and blue.
    Yuv {
        red: f32,
        blue: f32,
    },
    Rgb,
}

pub(super) struct Pixels {
    samples: Samples,
    /// Per sample, from 8 to 16.
    bits: u32,
    /// Whether black is 16 and white 235, at 8 bits.
    is_limited: bool,
}

impl Pixels {
    /// From ffprobe's entries for the `stream` and its pixel `format`. With `color`, YUV gives RGB, and otherwise grey.
    pub fn new(stream: &Value, format: &Value, color: bool) -> Result<Self, String> {
        let name = format["name"].as_str().unwrap_or_default();
        let bits = format["components"][0]["bit_depth"].as_u64().unwrap_or(8);
        if bits > 16 || ["bayer", "xyz", "f16"].iter().any(|kind| name.contains(kind)) {
            let remedy = "export it as grey, YUV or RGB integers of up to 16 bits";
            return Err(format!("the pixel format {name} is not supported; {remedy}"));
        }
        let samples = match format["nb_components"].as_u64() {
            _ if format["flags"]["rgb"] == 1 || format["flags"]["palette"] == 1 => Samples::Rgb,
            Some(1 | 2) => Samples::Grey,
            _ if color => yuv(stream["color_space"].as_str().unwrap_or("unknown"))?,
            _ => Samples::Luma { is_planar: name.starts_with("yuv") },
        };
        // Encoders call grey limited by default while they store all of its range, and ffmpeg shows it as stored.
        let is_yuv = matches!(samples, Samples::Luma { .. } | Samples::Yuv { .. });
        let is_limited = is_yuv && stream["color_range"] != "pc" && !name.starts_with("yuvj");
        Ok(Self { samples, bits: bits.max(8) as u32, is_limited })
    }

    pub fn dtype(&self) -> DType {
        if self.bits > 8 { DType::U16 } else { DType::U8 }
    }

    pub fn is_color(&self) -> bool {
        matches!(self.samples, Samples::Yuv { .. } | Samples::Rgb)
    }

    /// ffmpeg's name for what it delivers.
    pub fn format(&self) -> String {
        match self.samples {
            Samples::Grey | Samples::Luma { .. } => self.at_depth("gray"),
            Samples::Yuv { .. } => self.at_depth("yuv444p"),
            Samples::Rgb => if self.bits > 8 { "rgb48le" } else { "rgb24" }.into(),
        }
    }

    fn at_depth(&self, format: &str) -> String {
        if self.bits > 8 { format!("{format}{}le", self.bits) } else { format.into() }
    }

    /// The filters that give [`Self::format`]. Calling every range full keeps ffmpeg from converting it.
    pub fn filters(&self) -> String {
        let scale = "scale=in_range=pc:out_range=pc:flags=neighbor+accurate_rnd+bitexact";
        let planes = format!("{scale},format={}", self.at_depth("yuv444p"));
        let format = self.format();
        match self.samples {
            Samples::Grey => format!("setparams=range=pc,format={format}"),
            Samples::Luma { is_planar: true } => format!("extractplanes=y,setparams=range=pc,format={format}"),
            Samples::Luma { is_planar: false } => format!("{planes},extractplanes=y,setparams=range=pc"),
            Samples::Yuv { .. } => planes,
            Samples::Rgb => format!("format={format}"),
        }
    }

    /// Converts a `frame` as ffmpeg delivers it. `scratch` is kept from frame to frame.
    pub fn convert(&self, frame: &mut [u8], scratch: &mut Vec<u8>) {
        match self.samples {
            Samples::Luma { .. } if self.is_limited && self.bits == 8 => {
                // In 16 bits, so that it becomes vector code.
                for luma in frame {
                    *luma = ((u16::from((*luma).clamp(16, 235) - 16) * 255 + 219 / 2) / 219) as u8;
                }
            }
            Samples::Luma { .. } if self.is_limited => {
                let (shift, top) = (self.bits - 8, self.top());
                map_wide(frame, |luma| {
                    let above = u32::from(luma).clamp(16 << shift, 235 << shift) - (16 << shift);
                    (((above * top + (219 << shift) / 2) >> shift) / 219) as u16
                });
            }
            Samples::Yuv { red, blue } => {
                scratch.clear();
                scratch.extend_from_slice(frame);
                match self.bits {
                    8 => self.fill_rgb::<1>(red, blue, scratch, frame),
                    _ => self.fill_rgb::<2>(red, blue, scratch, frame),
                }
            }
            // ffmpeg widens colours to 16 bits by repeating their bits.
            Samples::Rgb if (9..16).contains(&self.bits) => map_wide(frame, |value| value >> (16 - self.bits)),
            _ => {}
        }
    }

    /// The value of white.
    fn top(&self) -> u32 {
        (1 << self.bits) - 1
    }

    /// Fills `rgb` from three `planes`, with `N` bytes to a sample.
    fn fill_rgb<const N: usize>(&self, red: f32, blue: f32, planes: &[u8], rgb: &mut [u8]) {
        /// Adding this rounds a float, and leaves the whole number in its lowest bits.
        const ROUNDER: f32 = (1 << 23) as f32;

        let (top, step) = (self.top() as f32, (1 << (self.bits - 8)) as f32);
        let [black, luma_gain, chroma_gain] =
            if self.is_limited { [16.0 * step, top / (219.0 * step), top / (224.0 * step)] } else { [0.0, 1.0, 1.0] };
        let (red_gain, blue_gain) = (2.0 * (1.0 - red) * chroma_gain, 2.0 * (1.0 - blue) * chroma_gain);
        let [red_share, blue_share] = [red, blue].map(|weight| weight / (1.0 - red - blue));
        let load = |sample: &[u8; N]| f32::from(sample.iter().rfold(0, |high, &low| high << 8 | u16::from(low)));
        let store = |value: f32| -> [u8; N] {
            let whole = (value.clamp(0.0, top) + ROUNDER).to_bits();
            std::array::from_fn(|byte| (whole >> (8 * byte)) as u8)
        };

        let pixels = rgb.as_chunks_mut::<N>().0.as_chunks_mut::<3>().0;
        let (lumas, chromas) = planes.as_chunks::<N>().0.split_at(pixels.len());
        let (blues, reds) = chromas.split_at(pixels.len());
        for (pixel, (y, (u, v))) in pixels.iter_mut().zip(lumas.iter().zip(blues.iter().zip(reds))) {
            let luma = (load(y) - black) * luma_gain;
            let (more_red, more_blue) = ((load(v) - 128.0 * step) * red_gain, (load(u) - 128.0 * step) * blue_gain);
            let green = luma - red_share * more_red - blue_share * more_blue;
            *pixel = [store(luma + more_red), store(green), store(luma + more_blue)];
        }
    }
}

/// The planes of the colour matrix that ffmpeg calls `name`. Like ffmpeg, it takes an unknown one for BT.601's.
fn yuv(name: &str) -> Result<Samples, String> {
    let (red, blue) = match name {
        "unknown" | "reserved" | "bt470bg" | "smpte170m" => (0.299, 0.114),
        "bt709" => (0.2126, 0.0722),
        "fcc" => (0.30, 0.11),
        "smpte240m" => (0.212, 0.087),
        "bt2020nc" => (0.2627, 0.0593),
        _ => return Err(format!("the colour matrix {name} is not supported; read it as grey, or export it as RGB")),
    };
    Ok(Samples::Yuv { red, blue })
}

/// Changes each sample of two bytes.
fn map_wide(frame: &mut [u8], change: impl Fn(u16) -> u16) {
    for sample in frame.as_chunks_mut().0 {
        *sample = change(u16::from_le_bytes(*sample)).to_le_bytes();
    }
}
