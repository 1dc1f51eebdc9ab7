//! Animated PNG, in which each frame is drawn on what those before it have left.

use std::io::{self, BufReader, Read};
use std::sync::Arc;

use png::{BlendOp, ColorType, DisposeOp, FrameControl};
use voxlane::internal::PerProcess;
use voxlane::{Array, DType, Layout, Result, View, ViewMut};

use super::png::{Frames, Pixels, SIGNATURE};
use super::{Position, in_frames, layout, stream_from};
use crate::dataset::Decoder;
use crate::input::Input;
use crate::meta::valid_step;
use crate::stop::Stop;
use crate::{Dataset, Format};

/// The seconds for which each frame is shown, from the chunks that announce them.
fn delays(input: &Input, stop: &Stop) -> io::Result<Vec<f64>> {
    let mut stream = stream_from(input, SIGNATURE.len() as u64);
    let mut delays = Vec::new();
    let mut head = [[0; 4]; 2];
    while &head[1] != b"IEND" && stop.check().is_ok() {
        stream.read_exact(head.as_flattened_mut())?;
        let mut left = i64::from(u32::from_be_bytes(head[0])) + 4;
        if &head[1] == b"fcTL" && left == 30 {
            let mut fields = [[0; 2]; 12];
            stream.read_exact(fields.as_flattened_mut())?;
            let [ticks, rate] = [fields[10], fields[11]].map(|field| f64::from(u16::from_be_bytes(field)));
            delays.push(ticks / if rate == 0.0 { 100.0 } else { rate });
            left -= 24;
        }
        stream.seek_relative(left)?;
    }
    Ok(delays)
}

pub(super) fn open(input: Input, pixels: Pixels, count: usize, stop: &Stop) -> Result<Dataset> {
    let delays = delays(&input, stop).map_err(|error| input.error(error))?;
    stop.check()?;
    if delays.len() != count {
        return Err(input.damaged(format!("the animated PNG claims {count} frames, but has {}", delays.len())));
    }
    let (shape, mut meta) = in_frames(count, layout(pixels.height, pixels.width, pixels.channels));
    Layout::c_order(DType::F64, &shape).map_err(|_| input.damaged(format!("the header claims the shape {shape:?}")))?;
    let times: Arc<[f64]> = delays.iter().scan(0.0, |now, delay| Some(std::mem::replace(now, *now + delay))).collect();
    let is_even = delays[..count - 1].iter().all(|&delay| delay == delays[0]);
    if let Some(step) = valid_step(if is_even { delays[0] } else { times[count - 1] / (count - 1) as f64 }) {
        meta.spacing[0] = step;
        meta.time_unit = Some("s".into());
        meta.times = Some(times);
    }
    Ok(Dataset::new(Format::Png, meta, Animation { input: Arc::new(input), pixels, shape, player: PerProcess::new() }))
}

struct Animation {
    input: Arc<Input>,
    pixels: Pixels,
    shape: Vec<usize>,
    /// Where the last read has stopped.
    player: PerProcess<Option<Player>>,
}

struct Player {
    frames: Frames<BufReader<Position<Arc<Input>>>>,
    /// How many frames have been drawn.
    drawn: usize,
    canvas: Array,
    frame: Array,
    /// Where the last frame lies, and what is put there before the next is drawn.
    pending: Option<([usize; 3], Array)>,
}

/// Draws a pixel whose last sample is alpha over another. Both have samples of `N` bytes.
fn blend<const N: usize>(over: &[u8], under: &mut [u8]) {
    let full = f64::from((1u32 << (8 * N)) - 1);
    let get =
        |sample: &[u8]| if let &[a, b] = sample { f64::from(u16::from_ne_bytes([a, b])) } else { sample[0].into() };
    let last = over.len() - N;
    let top = get(&over[last..]) / full;
    if top == 0.0 {
        return;
    }
    let rest = get(&under[last..]) / full * (1.0 - top);
    for at in (0..over.len()).step_by(N) {
        let mixed = (get(&over[at..at + N]) * top + get(&under[at..at + N]) * rest) / (top + rest);
        let value = (if at == last { (top + rest) * full } else { mixed } + 0.5) as u16;
        match &mut under[at..at + N] {
            [byte] => *byte = value as u8,
            sample => sample.copy_from_slice(&value.to_ne_bytes()),
        }
    }
}

impl Player {
    fn new(input: &Arc<Input>, pixels: Pixels) -> Result<Self> {
        let mut frames = Frames::again(input, stream_from(input.clone(), 0), pixels)?;
        let blank = || Array::zeros(pixels.dtype, &[pixels.height, pixels.width, pixels.channels]);
        let mut frame = blank()?;
        // The picture for programs that know no animation need not be one of its frames.
        if frames.reader.info().frame_control.is_none() {
            frames.next(input, &mut frame)?;
        }
        Ok(Self { frames, drawn: 0, canvas: blank()?, frame, pending: None })
    }

    fn advance(&mut self, input: &Input) -> Result<()> {
        if let Some((corner, patch)) = self.pending.take() {
            self.canvas.view_mut().slice_mut(&corner, patch.shape()).copy_from(&patch.view());
        }
        let decoded = self.frames.next(input, &mut self.frame)?;
        let Pixels { dtype, height, width, channels, .. } = self.frames.pixels;
        let FrameControl { x_offset, y_offset, dispose_op, blend_op, .. } =
            self.frames.reader.info().frame_control.unwrap_or_default();
        let corner = [y_offset as usize, x_offset as usize, 0];
        let size = [decoded.height as usize, decoded.width as usize, channels];
        if corner[0] + size[0] > height || corner[1] + size[1] > width {
            return Err(input.damaged(format!("frame {} lies outside the animated PNG", self.drawn)));
        }
        self.pending = match dispose_op {
            DisposeOp::None => None,
            DisposeOp::Background => Some((corner, Array::zeros(dtype, &size)?)),
            DisposeOp::Previous => Some((corner, self.canvas.view().slice(&corner, &size).to_array()?)),
        };
        self.draw(corner, size, blend_op == BlendOp::Over);
        self.drawn += 1;
        Ok(())
    }

    fn draw(&mut self, corner: [usize; 3], size: [usize; 3], is_blended: bool) {
        let Pixels { are_labels, dtype, width, channels, .. } = self.frames.pixels;
        let info = self.frames.reader.info();
        let transparency = info.trns.as_deref().filter(|_| are_labels && is_blended);
        let is_clear = |pixel: &[u8], list: &[u8]| match (info.color_type, pixel) {
            (ColorType::Indexed, &[index]) => list.get(usize::from(index)) == Some(&0),
            (_, &[a, b]) => list == u16::from_ne_bytes([a, b]).to_be_bytes(),
            _ => list.last() == pixel.last(),
        };
        let bytes = channels * dtype.size();
        let canvas = self.canvas.as_bytes_mut().chunks_exact_mut(width * bytes).skip(corner[0]);
        for (over, under) in self.frame.as_bytes().chunks_exact(width * bytes).zip(canvas).take(size[0]) {
            let (over, under) = (&over[..size[1] * bytes], &mut under[corner[1] * bytes..][..size[1] * bytes]);
            if transparency.is_none() && !(is_blended && channels.is_multiple_of(2)) {
                under.copy_from_slice(over);
                continue;
            }
            for (over, under) in over.chunks_exact(bytes).zip(under.chunks_exact_mut(bytes)) {
                match transparency {
                    Some(list) if is_clear(over, list) => {}
                    Some(_) => under.copy_from_slice(over),
                    None if dtype == DType::U8 => blend::<1>(over, under),
                    None => blend::<2>(over, under),
                }
            }
        }
    }
}

impl Decoder for Animation {
    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn dtype(&self) -> DType {
        self.pixels.dtype
    }

    fn chunk_shape(&self) -> Option<Vec<usize>> {
        Some([&[1], &self.shape[1..]].concat())
    }

    fn check_unchanged(&self) -> Result<()> {
        self.input.check_unchanged()
    }

    fn read(&self, start: &[usize], into: &mut ViewMut<'_>, stop: &Stop) -> Result<()> {
        let mut kept = self.player.lock();
        let resumed = kept.take().filter(|player| player.drawn <= start[0] + 1);
        let mut player = resumed.map_or_else(|| Player::new(&self.input, self.pixels), Ok)?;
        let one = [&[1], &into.shape()[1..]].concat();
        let layout = Layout::c_order(self.dtype(), &[&[1], &self.shape[1..]].concat())?;
        for number in 0..into.shape()[0] {
            while player.drawn <= start[0] + number {
                stop.check()?;
                player.advance(&self.input)?;
            }
            let canvas = View::from_bytes(player.canvas.as_bytes(), layout.clone())?;
            let place = [vec![number], vec![0; one.len() - 1]].concat();
            into.slice_mut(&place, &one).copy_from(&canvas.slice(&[&[0], &start[1..]].concat(), &one));
        }
        *kept = Some(player);
        Ok(())
    }
}
