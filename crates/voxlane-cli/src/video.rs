//! An input as frames, whose rows and columns are its last two axes.

use std::cell::RefCell;
use std::path::Path;

use clap::Args;
use voxlane::{Arranged, Arrangement, Arrays, Axis, Device, Error, Finding, Job, Meta, Pick, Plan, Result, Source};
use voxlane_io::internal::TakeBatch;
use voxlane_io::{Arrivals, Dataset};

use crate::input::InputFlags;
use crate::planning::{self, AxisFlags, Files};
use crate::preview::{Drawing, Enlarged, Mark, Marked, Palette, Panel, Photo};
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
        self.choose(described.relabel(task.open_with(path, described.options().color(self.channel.is_some()))?)?)
    }

    /// As [`Self::open`], but of standard input only what has come, once there is a frame.
    pub fn open_live<'a>(&'a self, path: &Path, described: &'a InputFlags, task: &Task<'_>) -> Result<Footage<'a>> {
        if !is_piped(path) {
            return self.open(path, described, task).map(Footage::whole);
        }
        described.check_choices(&Arrays::of(path))?;
        task.show_step("reading standard input");
        let mut rest = Rest { arrivals: task.stopping(described.options()).arrivals()?, channel: self, described };
        let files = rest.wait()?.expect("an input without frames is an error");
        Ok(Footage { files, rest: Some(rest.into()) })
    }

    fn choose(&self, file: Dataset) -> Result<Files> {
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

/// Whether an input is standard input.
pub(crate) fn is_piped(path: &Path) -> bool {
    path == Path::new("-")
}

/// An input that may still be coming.
pub(crate) struct Footage<'a> {
    /// All of it, or its first part.
    pub files: Files,
    rest: Option<RefCell<Rest<'a>>>,
}

struct Rest<'a> {
    arrivals: Arrivals,
    channel: &'a ChannelFlag,
    described: &'a InputFlags,
}

impl Rest<'_> {
    fn wait(&mut self) -> Result<Option<Files>> {
        self.arrivals.wait()?.map(|part| self.channel.choose(self.described.relabel(part)?)).transpose()
    }
}

/// What a job on frames has done.
pub(crate) struct Played {
    pub device: Device,
    pub frames: usize,
}

impl Footage<'_> {
    pub fn whole(files: Files) -> Self {
        Self { files, rest: None }
    }

    pub fn is_live(&self) -> bool {
        self.rest.is_some()
    }

    /// Runs the `plan` of a job that makes a table, and then the job on each further part as it comes.
    pub fn play(
        &self,
        (job, plan): (&dyn Job, &Plan),
        axes: &AxisFlags,
        device: Device,
        task: &Task<'_>,
        take: TakeBatch<'_>,
    ) -> Result<Played> {
        let mut frames = 0;
        let mut run = |plan: &Plan, files: &Files| {
            frames += Video::new(files, axes)?.count();
            let rows = &mut |finding| if let Finding::Rows(batch) = finding { take(batch) } else { Ok(()) };
            task.compute(device, |options| plan.run(planning::sources(files, &files.input), &mut [], rows, options))
        };
        let mut device = run(plan, &self.files)?;
        while let Some(part) = self.rest.as_ref().map_or(Ok(None), |rest| rest.borrow_mut().wait())? {
            device = run(&axes.plan(job, &part, task)?, &part)?;
        }
        Ok(Played { device, frames })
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
        let panel = Panel::new(&format!("frame {number}"), Palette::Grey, &self.size(), &Meta::plain(2));
        if number < self.count() {
            panel.complete(&self.frame(number))?;
        }
        Ok(panel)
    }

    /// One frame with marks, larger if many have labels.
    pub fn marked(&self, number: usize, marks: Vec<(Mark, usize)>) -> Result<Box<dyn Drawing>> {
        const FEW: usize = 12;
        let labels = marks.iter().filter(|(mark, _)| matches!(mark, Mark::Label { .. })).count();
        Ok(if labels > FEW && number < self.count() {
            Box::new(Enlarged { photo: Photo::new(format!("frame {number}"), &self.frame(number))?, marks })
        } else {
            Box::new(Marked { image: self.panel(number)?, size: self.size(), marks })
        })
    }

    fn frame(&self, number: usize) -> Arranged<'_> {
        let leading = self.leading();
        let index = |axis: usize| number / leading[axis + 1..].iter().product::<usize>() % leading[axis];
        let origin = Vec::from_iter((0..leading.len()).map(index).chain([0, 0]));
        Arranged::plane(&self.frames, [leading.len(), leading.len() + 1], &origin)
    }
}

/// The square of `window` pixels about a bead's centre.
pub(crate) fn window_mark(center: [f64; 2], window: usize) -> Mark {
    let start = center.map(|middle| (middle + 0.5).floor() - (window / 2) as f64);
    Mark::Box { start, stop: start.map(|edge| edge + window as f64) }
}

/// Reads a position as `y,x`.
pub(crate) fn parse_center(text: &str) -> Result<[f64; 2], &'static str> {
    let number = |text: &str| text.trim().parse().ok().filter(|value: &f64| value.is_finite());
    let center = text.split_once(',').and_then(|(y, x)| Some([number(y)?, number(x)?]));
    center.ok_or("give the row and then the column, as in 64,80.5")
}
