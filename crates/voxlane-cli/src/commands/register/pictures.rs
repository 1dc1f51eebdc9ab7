//! A file as the pictures that are registered.

use voxlane::{Arranged, Arrangement, Arrays, Axis, Device, Error, Features, Finding, Landmarks, Options, Outline};
use voxlane::{Pick, Plan, Result, Source, Yields};
use voxlane_io::Dataset;

use crate::planning::AxisFlags;
use crate::task::Task;
use crate::text;

/// One picture or a film, with the search for its keypoints.
pub(super) struct Pictures {
    file: Dataset,
    plan: Plan,
    /// The number of axes that count pictures. At most one is longer than 1.
    leading: usize,
}

impl Pictures {
    /// Of the file that the argument `name` gives, or of one of its channels.
    pub fn new(
        name: &'static str,
        file: &Dataset,
        channel: Option<usize>,
        axes: &AxisFlags,
        task: &Task<'_>,
    ) -> Result<Self> {
        let (file, axes) = match channel {
            Some(channel) => (one_channel(file, channel, axes)?, &AxisFlags::default()),
            None => (file.clone(), axes),
        };
        let plan = axes.plan(&Landmarks, &Arrays::of(file.clone()), task).map_err(|error| match error {
            Error::Argument { name: "image", problem } => Error::argument(name, problem),
            Error::Argument { name: "channel_axis", problem } if problem.contains("RGB") => {
                Error::argument("channel", format!("the {name} has more than colours; choose the one to register by"))
            }
            other => other,
        })?;
        let leading = if let Yields::Features(leading) = &plan.yields { leading.clone() } else { Vec::new() };
        if leading.iter().filter(|&&len| len > 1).count() > 1 || leading.contains(&0) {
            let own = format!("{} ({})", text::shape(file.shape()), plan.input.meta().axes);
            return Err(Error::argument(name, format!("it is {own}; give a picture or a film, such as a projection")));
        }
        Ok(Self { file, plan, leading: leading.len() })
    }

    /// The lengths of the axes that count pictures.
    pub fn counts(&self) -> Vec<usize> {
        self.plan.order[..self.leading].iter().map(|&axis| self.file.shape()[axis]).collect()
    }

    pub fn count(&self) -> usize {
        self.counts().iter().product()
    }

    /// Its shape, axes and geometry.
    pub fn outline(&self) -> &Outline {
        &self.plan.input
    }

    /// The height and width of a picture.
    pub fn size(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.file.shape()[self.plan.order[self.leading + axis]])
    }

    /// The index of a picture's first element.
    fn corner(&self, number: usize) -> Vec<usize> {
        let counts = |axis: usize| self.plan.order[..self.leading].contains(&axis) && self.file.shape()[axis] > 1;
        (0..self.file.shape().len()).map(|axis| if counts(axis) { number } else { 0 }).collect()
    }

    /// One picture for the preview, and of colours the green.
    pub fn plane(&self, number: usize) -> Arranged<'_> {
        let (mut at, last) = (self.corner(number), &self.plan.order[self.leading..]);
        last.iter().skip(2).for_each(|&axis| at[axis] = usize::from(self.file.shape()[axis] > 2));
        Arranged::plane(&self.file, [last[0], last[1]], &at)
    }

    /// The features of one picture.
    pub fn features(&self, number: usize, options: Options<'_>) -> Result<Features> {
        let mut sides = self.file.shape().to_vec();
        self.plan.order[..self.leading].iter().for_each(|&axis| sides[axis] = 1);
        let one = Arranged::cutting(&self.file, &self.corner(number), &sides);
        let order = self.plan.order[self.leading..].iter().copied().map(Some);
        Landmarks.of(&Arranged::new(&one, Arrangement::reordering(&sides, order)), options)
    }

    /// Hands the features of each picture to `take`.
    pub fn each(&self, options: Options<'_>, mut take: impl FnMut(Features) -> Result<()> + Send) -> Result<Device> {
        let each = &mut |finding| if let Finding::Features(found) = finding { take(found) } else { Ok(()) };
        self.plan.run(Arrays::of(&self.file as &dyn Source), &mut [], each, options)
    }
}

/// A file without channels is taken as it is.
fn one_channel(file: &Dataset, channel: usize, axes: &AxisFlags) -> Result<Dataset> {
    let image = axes.call(&Arrays::of(file.clone())).image(true)?.in_colour();
    let Some(axis) = image.meta().axes.find('c') else { return Ok(file.clone()) };
    if channel >= image.shape[axis] {
        let problem = format!("there is no channel {channel}, but {}, counted from 0", image.shape[axis]);
        return Err(Error::argument("channel", problem));
    }
    file.clone().with_meta(image.meta().into_owned())?.select(&[(Axis::Number(axis as isize), Pick::One(channel))])
}
