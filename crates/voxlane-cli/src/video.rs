//! An input as frames, whose rows and columns are its last two axes.

use std::path::Path;

use clap::Args;
use voxlane::{Arranged, Arrangement, Arrays, Axis, Error, Meta, Pick, Result, Source};

use crate::input::InputFlags;
use crate::planning::{AxisFlags, Files};
use crate::preview::{Palette, Panel};
use crate::task::Task;

/// The flag of every command that works on frames.
#[derive(Args)]
#[command(next_help_heading = "Input")]
pub(crate) struct ChannelFlag {
    /// The channel to take, from 0; of colour video, 0 is red, 1 green and 2 blue [default: each, or grey]
    #[arg(long, value_name = "N")]
    channel: Option<usize>,
}

impl ChannelFlag {
    /// Opens the input, or the channel that is asked for.
    pub fn open(&self, path: &Path, described: &InputFlags, task: &Task<'_>) -> Result<Files> {
        described.check_choices(&Arrays::of(path))?;
        let file = described.relabel(task.open_with(path, described.options().color(self.channel.is_some()))?)?;
        let Some(channel) = self.channel else { return Ok(Arrays::of(file)) };
        let file = file.outline().in_colour().meta.into_iter().try_fold(file, |file, meta| file.with_meta(meta))?;
        let count = file.meta().axes.find('c').map(|axis| file.shape()[axis]);
        match count {
            None if channel == 0 => Ok(file),
            Some(count) if channel < count => file.select(&[(Axis::Word("c".into()), Pick::One(channel))]),
            _ => {
                let problem =
                    format!("the input has no channel {channel}; it has {}, counted from 0", count.unwrap_or(1));
                Err(Error::argument("channel", problem))
            }
        }
        .map(Arrays::of)
    }
}

/// The frames as a job takes them.
pub(crate) struct Video<'a> {
    pub frames: Arranged<'a>,
}

impl<'a> Video<'a> {
    pub fn new(files: &'a Files, flags: &AxisFlags) -> Result<Self> {
        let (image, order) = flags.call(files).pictures()?;
        let arrangement = Arrangement::reordering(&image.shape, order.into_iter().map(Some));
        Ok(Self { frames: Arranged::new(&files.input, arrangement) })
    }

    /// The lengths of the axes that count frames.
    fn leading(&self) -> &[usize] {
        &self.frames.shape()[..self.frames.shape().len() - 2]
    }

    /// The number of frames.
    pub fn count(&self) -> usize {
        self.leading().iter().product()
    }

    /// The number of the frame in the middle of every axis.
    pub fn middle(&self) -> usize {
        self.leading().iter().fold(0, |number, len| number * len + len / 2)
    }

    /// The height and width of a frame.
    pub fn size(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.frames.shape()[self.leading().len() + axis])
    }

    /// Reads one frame for the preview.
    pub fn panel(&self, number: usize) -> Result<Panel> {
        let (leading, title) = (self.leading(), format!("frame {number}"));
        let panel = Panel::new(&title, Palette::Grey, &self.size(), &Meta::plain(2));
        if number < self.count() {
            let index = |axis: usize| number / leading[axis + 1..].iter().product::<usize>() % leading[axis];
            let origin = Vec::from_iter((0..leading.len()).map(index).chain([0, 0]));
            panel.complete(&Arranged::plane(&self.frames, [leading.len(), leading.len() + 1], &origin))?;
        }
        Ok(panel)
    }
}

/// Reads a position as `y,x`.
pub(crate) fn parse_center(text: &str) -> Result<[f64; 2], &'static str> {
    let number = |text: &str| text.trim().parse().ok().filter(|value: &f64| value.is_finite());
    let center = text.split_once(',').and_then(|(y, x)| Some([number(y)?, number(x)?]));
    center.ok_or("give the row and then the column, as in 64,80.5")
}
