//! An input as grey frames, whose rows and columns are its last two axes.

use clap::Args;
use voxlane::{Error, Result, Source, Table};
use voxlane_io::table::{Column, time_column};
use voxlane_io::{Dataset, Meta, OpenOptions};

use crate::arranged::Arranged;
use crate::input::InputFlags;
use crate::preview::{Palette, Panel};
use crate::task::Task;
use crate::{axes, text};

/// The flag of every command that works on frames.
#[derive(Args)]
#[command(next_help_heading = "Input")]
pub(crate) struct ChannelFlag {
    /// The channel to take, from 0; of colour video, 0 is red, 1 green and 2 blue [default for YUV video: grey]
    #[arg(long, value_name = "N")]
    channel: Option<usize>,
}

impl ChannelFlag {
    /// How to open the input so that it has the channel.
    pub fn options(&self, described: &InputFlags) -> OpenOptions {
        described.options().color(self.channel.is_some())
    }
}

pub(crate) struct Video<'a> {
    pub frames: Arranged<'a>,
    pub meta: Meta,
    times: Option<&'a [f64]>,
}

impl<'a> Video<'a> {
    pub fn new(file: &'a Dataset, flag: &ChannelFlag, task: &Task<'_>) -> Result<Self> {
        let (mut meta, shape) = (file.meta().clone(), file.shape());
        if !meta.axes.contains('c') && matches!(shape, [.., _, _, 3 | 4]) && meta.axes.ends_with("zyx") {
            // A format without names for its axes calls the colours x.
            match flag.channel {
                Some(_) => (meta.axes, meta.affine) = (meta.axes.replace("zyx", "yxc"), None),
                None => task.warn(format_args!(
                    "the frames are {} pixels wide; if those are colours, choose one with --channel",
                    shape[shape.len() - 1]
                )),
            }
        }
        let colours = meta.axes.find('c');
        let count = colours.map_or(1, |axis| shape[axis]);
        let channel = match flag.channel {
            Some(channel) if channel < count => channel,
            None if count == 1 => 0,
            Some(channel) => {
                let problem = format!("the input has no channel {channel}; it has {count}, counted from 0");
                return Err(Error::argument("channel", problem));
            }
            None => {
                let problem = format!("the input has {count} channels, and frames must be grey");
                return Err(Error::argument("channel", format!("{problem}; choose one, as with --channel 0")));
            }
        };
        let mut order = Vec::from_iter((0..shape.len()).filter(|&axis| Some(axis) != colours));
        order.sort_by_key(|&axis| "yx".contains(axes::letter(&meta, axis)));
        if order.len() < 2 {
            let problem =
                format!("it is {}, but a frame has rows and columns; give a picture or a stack", text::shape(shape));
            return Err(Error::argument("input", problem));
        }
        let origin = (0..shape.len()).map(|axis| if Some(axis) == colours { channel } else { 0 }).collect();
        let frames = Arranged::new(file, order.iter().copied().map(Some)).starting_at(origin);
        Ok(Self { frames, meta: meta.select(&order), times: file.times() })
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

    /// Gives some rows of a job's table the times of their frames, if those are known.
    pub fn add_times(&self, rows: &mut Table) -> Result<()> {
        let Some(times) = self.times else { return Ok(()) };
        let columns = Vec::from_iter(rows.columns().iter().map(|(name, own)| (&**name, Column::Numbers(own.view()))));
        if let Some((name, column)) = time_column(&columns, times, self.count())? {
            rows.push(name, column);
        }
        Ok(())
    }

    /// Reads one frame for the preview.
    pub fn panel(&self, number: usize) -> Result<Panel> {
        let (leading, title) = (self.leading(), format!("frame {number}"));
        let panel = Panel::new(&title, Palette::Grey, &self.size(), &Meta::plain(2));
        if number < self.count() {
            let index = |axis: usize| number / leading[axis + 1..].iter().product::<usize>() % leading[axis];
            let origin = (0..leading.len()).map(index).chain([0, 0]).collect();
            let axes = [leading.len(), leading.len() + 1].map(Some);
            panel.complete(&Arranged::new(&self.frames, axes).starting_at(origin))?;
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
