//! `Pipeline`.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use voxlane::{Bandpass, Brush, Code, CodeFile, Operand, Particles, Pipeline, Result, Threshold};
use voxlane_io::pipeline::PipelineFile;

use crate::arrays::Lent;
use crate::errors::Outcome;
use crate::job::Job;
use crate::meta::Geometry;
use crate::rules::{self, Rules, Size, with_rules};

#[derive(FromPyObject)]
#[expect(clippy::large_enum_variant, reason = "a call has one")]
enum Given {
    Placed(Lent, Geometry),
    Image(Lent),
    Number(f64),
}

/// Without a number or an image, it is the stack's median.
fn operand(given: Option<Given>) -> Result<Operand> {
    Ok(match given {
        Some(Given::Placed(image, geometry)) => {
            Operand::Placed(image.view().to_array()?, Box::new(geometry.meta(image.view().shape().len())?))
        }
        Some(Given::Image(image)) => Operand::Image(image.view().to_array()?),
        Some(Given::Number(number)) => Operand::Number(number),
        None => Operand::Median,
    })
}

/// The radius, and whether it is that of a square, which is a whole number.
#[derive(FromPyObject)]
struct Shape(Size, bool);

/// A file's name and text, whether it is a source, and its headers.
type PlainFile = (String, String, bool, Vec<(String, usize)>);

#[derive(FromPyObject)]
enum Sources {
    Text(String),
    Files(Vec<PlainFile>),
}

/// The sources, the first one's name in messages, and the parameters.
#[derive(FromPyObject)]
struct UserCode(Sources, Option<String>, Vec<f32>);

impl UserCode {
    fn code(self) -> Result<Code> {
        let file = |(name, text, is_source, includes)| CodeFile { name, path: None, text, is_source, includes };
        let code = match self.0 {
            Sources::Text(text) => Code::new(&text),
            Sources::Files(files) => Code::from_files(files.into_iter().map(file).collect())?,
        };
        Ok(self.1.iter().fold(code.params(&self.2), |code, name| code.name(name)))
    }
}

/// The files of a program, given the text and the path of each source; and the paths of those that have one.
#[pyfunction]
pub(crate) fn gather_code(
    sources: Vec<(String, Option<PathBuf>)>,
    include_dirs: Vec<PathBuf>,
) -> Outcome<(Vec<PlainFile>, Vec<OsString>)> {
    let source = |(text, path): (String, Option<PathBuf>)| {
        let name = path.as_ref().map_or("<code>".into(), |path| path.display().to_string());
        CodeFile::source(&name, path, &text)
    };
    let code = Code::from_files(sources.into_iter().map(source).collect())?;
    let code = code.with_headers(&include_dirs, |path| voxlane_io::pipeline::read_source(path))?;
    let paths = code.files().iter().filter_map(|file| Some(file.path.clone()?.into())).collect();
    let plain = |file: CodeFile| (file.name, file.text, file.is_source, file.includes);
    Ok((code.files().iter().cloned().map(plain).collect(), paths))
}

#[pyfunction]
pub(crate) fn read_source(path: PathBuf) -> Outcome<String> {
    Ok(voxlane_io::pipeline::read_source(path)?)
}

/// The steps so far. Each method for a step returns a longer chain, which it has checked.
#[pyclass(frozen, module = "voxlane._native")]
pub(crate) struct Chain(Pipeline, Vec<OsString>);

impl Chain {
    fn then(&self, step: impl FnOnce(Pipeline) -> Pipeline) -> Outcome<Self> {
        let longer = step(self.0.clone());
        longer.check_so_far()?;
        Ok(Self(longer, self.1.clone()))
    }

    /// As [`Self::then`], for a step that takes sizes in pixels. It gets those that have a unit as 0.
    fn sized<const N: usize>(
        &self,
        sizes: [(&'static str, Size); N],
        step: impl FnOnce(Pipeline, [f64; N]) -> Pipeline,
    ) -> Outcome<Self> {
        let lengths =
            sizes.into_iter().map(|(name, size)| Ok((name, size.length(name)?))).collect::<Result<Vec<_>>>()?;
        let pixels = std::array::from_fn(|i| if lengths[i].1.unit.is_some() { 0.0 } else { lengths[i].1.value });
        let with_units = lengths.into_iter().filter(|(_, length)| length.unit.is_some());
        self.then(|steps| with_units.fold(step(steps, pixels), |steps, (name, length)| steps.sized_as(name, length)))
    }

    fn brushed(&self, Shape(radius, is_square): Shape, step: fn(Pipeline, Brush) -> Pipeline) -> Outcome<Self> {
        let brush = |radius: f64| if is_square { Brush::Square(radius as usize) } else { Brush::Disc(radius) };
        self.sized([("radius", radius)], |steps, [radius]| step(steps, brush(radius)))
    }
}

#[pymethods]
impl Chain {
    #[new]
    fn new() -> Self {
        Self(Pipeline::new(), Vec::new())
    }

    /// None unless it takes the stack's median.
    fn with_median(&self, image: Lent) -> Outcome<Option<Self>> {
        Ok(self.0.with_median(&image.view().to_array()?).map(|steps| Self(steps, self.1.clone())))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf, allow_code: bool) -> Outcome<Self> {
        let file = py.detach(|| PipelineFile::read(&path, allow_code))?;
        let images = file.images.iter().flat_map(|image| image.files());
        let files = file.texts.iter().chain(images).map(|file| file.into()).collect();
        Ok(Self(file.pipeline, files))
    }

    /// The files that it was loaded from.
    #[getter]
    fn files(&self) -> Vec<OsString> {
        self.1.clone()
    }

    fn crop(&self, starts: Vec<[usize; 2]>, height: usize, width: usize) -> Outcome<Self> {
        self.then(|steps| steps.crop(&starts, height, width))
    }

    fn subtract(&self, value: Option<Given>) -> Outcome<Self> {
        let value = operand(value)?;
        self.then(|steps| steps.subtract(value))
    }

    fn divide(&self, value: Option<Given>) -> Outcome<Self> {
        let value = operand(value)?;
        self.then(|steps| steps.divide(value))
    }

    fn scale(&self, factor: f64) -> Outcome<Self> {
        self.then(|steps| steps.scale(factor))
    }

    fn abs(&self) -> Outcome<Self> {
        self.then(Pipeline::abs)
    }

    fn invert(&self, top: Option<f64>) -> Outcome<Self> {
        self.then(|steps| steps.invert(top))
    }

    fn clip(&self, low: f64, high: f64) -> Outcome<Self> {
        self.then(|steps| steps.clip(low, high))
    }

    fn gaussian(&self, sigma: Size) -> Outcome<Self> {
        self.sized([("sigma", sigma)], |steps, [sigma]| steps.gaussian(sigma))
    }

    fn bandpass(&self, sigma: Size, size: Size, threshold: Option<f64>, is_exact: bool) -> Outcome<Self> {
        self.sized([("sigma", sigma), ("size", size)], |steps, [sigma, size]| {
            steps.bandpass(Bandpass::new(sigma, size as usize).threshold(threshold).exact(is_exact))
        })
    }

    /// Without either number, it is Otsu's.
    fn threshold(&self, value: Option<f64>, k: Option<f64>) -> Outcome<Self> {
        let threshold = value.map(Threshold::Value).or(k.map(Threshold::Spread)).unwrap_or(Threshold::Otsu);
        self.then(|steps| steps.threshold(threshold))
    }

    fn erode(&self, shape: Shape) -> Outcome<Self> {
        self.brushed(shape, Pipeline::erode)
    }

    fn dilate(&self, shape: Shape) -> Outcome<Self> {
        self.brushed(shape, Pipeline::dilate)
    }

    fn open(&self, shape: Shape) -> Outcome<Self> {
        self.brushed(shape, Pipeline::open)
    }

    fn close(&self, shape: Shape) -> Outcome<Self> {
        self.brushed(shape, Pipeline::close)
    }

    fn stats(&self, names: Vec<String>, rules: Rules) -> Outcome<Self> {
        let stats = rules::stats(&names)?;
        let rules = with_rules!(voxlane::Rules::default(), rules);
        self.then(|steps| steps.stats(&stats, rules))
    }

    fn centroid(&self) -> Outcome<Self> {
        self.then(Pipeline::centroid)
    }

    fn center(&self, band: Option<f64>) -> Outcome<Self> {
        self.then(|steps| steps.center(band))
    }

    fn projections(&self, band: Option<f64>) -> Outcome<Self> {
        self.then(|steps| steps.projections(band))
    }

    fn radial_profile(&self, bins: Option<usize>) -> Outcome<Self> {
        self.then(|steps| steps.radial_profile(bins))
    }

    fn blobs(&self, keep: Option<usize>, connectivity: u8) -> Outcome<Self> {
        self.then(|steps| steps.blobs(keep, connectivity))
    }

    fn peaks(&self, diameter: Size, min_mass: f64, separation: Option<Size>, percentile: f64) -> Outcome<Self> {
        let particles = |diameter: f64| Particles::new(diameter as usize).min_mass(min_mass).percentile(percentile);
        match separation {
            None => self.sized([("diameter", diameter)], |steps, [diameter]| steps.peaks(particles(diameter))),
            Some(separation) => self
                .sized([("diameter", diameter), ("separation", separation)], |steps, [own, apart]| {
                    steps.peaks(particles(own).separation(Some(apart)))
                }),
        }
    }

    /// With outputs it is a function of a frame, and without of a pixel.
    #[pyo3(signature = (code, outputs, heap=None))]
    fn c(&self, code: UserCode, outputs: Option<Vec<String>>, heap: Option<&str>) -> Outcome<Self> {
        let code = heap.into_iter().try_fold(code.code()?, Code::heap_of)?;
        self.then(|steps| match outputs {
            Some(names) => steps.frame_code(code, &names.iter().map(String::as_str).collect::<Vec<_>>()),
            None => steps.pixel_code(code),
        })
    }

    fn live_job(&self) -> Outcome<Job> {
        Ok(Job::new(self.0.live()?))
    }

    fn job(&self) -> Job {
        Job::new(self.0.clone())
    }
}
