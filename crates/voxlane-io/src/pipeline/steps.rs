//! What each `op` means, and which keys it takes.

use std::path::Path;

use toml::de::DeValue;
use voxlane::{
    Axis, Bandpass, Brush, Code, CodeFile, Error, Length, Operand, Particles, Pick, Pipeline, Result, Rules, Source,
    Stat, Threshold,
};

use super::document::shortened;
use super::keys::{self, Keys, TEXT, WHOLE};
use super::{PipelineFile, read_source};

const BRUSH: &[&str] = &["radius", "shape"];

/// Each `op` with its other keys.
const OPS: &[(&str, &[&str])] = &[
    ("crop", &["y", "x", "height", "width"]),
    ("subtract", &["value", "image"]),
    ("divide", &["value", "image"]),
    ("scale", &["factor"]),
    ("abs", &[]),
    ("invert", &["top"]),
    ("clip", &["low", "high"]),
    ("gaussian", &["sigma"]),
    ("bandpass", &["sigma", "size", "threshold", "exact"]),
    ("threshold", &["value", "k"]),
    ("erode", BRUSH),
    ("dilate", BRUSH),
    ("open", BRUSH),
    ("close", BRUSH),
    ("stats", &["names", "nan", "ddof", "method", "fill", "bin_width"]),
    ("centroid", &[]),
    ("center", &["band"]),
    ("projections", &["band"]),
    ("radial_profile", &["bins"]),
    ("blobs", &["keep", "connectivity"]),
    ("peaks", &["diameter", "min_mass", "separation", "percentile"]),
    ("c", &["source", "file", "include_dirs", "outputs", "params", "heap"]),
];

/// The `op` of a step, whose keys are all known.
pub(super) fn identify(step: &Keys<'_>) -> Result<&'static str> {
    let word = step.required("op", Keys::text)?;
    let Some(&(op, own)) = OPS.iter().find(|(op, _)| *op == word) else {
        let remedy = keys::suggest(word, &Vec::from_iter(OPS.iter().map(|(op, _)| *op)));
        return Err(step.error_at("op", format!("op = {:?} is unknown; {remedy}", shortened(word))));
    };
    step.check_known(op, &[&["op"], own].concat()).map(|()| op)
}

/// Adds a step to `pipeline`, and the files that it names to `file`.
pub(super) fn append(pipeline: Pipeline, op: &str, step: &Keys<'_>, file: &mut PipelineFile) -> Result<Pipeline> {
    Ok(match op {
        "crop" => {
            pipeline.crop(&corners(step)?, step.required("height", Keys::whole)?, step.required("width", Keys::whole)?)
        }
        "subtract" => pipeline.subtract(operand(step, file)?),
        "divide" => pipeline.divide(operand(step, file)?),
        "scale" => pipeline.scale(step.required("factor", Keys::number)?),
        "abs" => pipeline.abs(),
        "invert" => pipeline.invert(step.number("top")?),
        "clip" => match (step.number("low")?, step.number("high")?) {
            (None, None) => return Err(step.error("this step has neither low nor high; add one or both")),
            (low, high) => pipeline.clip(low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY)),
        },
        "gaussian" => match length(step, "sigma")? {
            Some(sigma) => pipeline.gaussian(0.0).sized(sigma),
            None => pipeline.gaussian(step.required("sigma", Keys::number)?),
        },
        "bandpass" => bandpass(pipeline, step)?,
        "peaks" => peaks(pipeline, step)?,
        "threshold" => pipeline.threshold(threshold(step)?),
        "erode" => brushed(pipeline, step, Pipeline::erode)?,
        "dilate" => brushed(pipeline, step, Pipeline::dilate)?,
        "open" => brushed(pipeline, step, Pipeline::open)?,
        "close" => brushed(pipeline, step, Pipeline::close)?,
        "stats" => pipeline.stats(&stats(step)?, rules(step)?),
        "centroid" => pipeline.centroid(),
        "center" => pipeline.center(step.number("band")?),
        "projections" => pipeline.projections(step.number("band")?),
        "radial_profile" => pipeline.radial_profile(step.whole("bins")?),
        "blobs" => {
            let known = |value| keys::whole(value).filter(|count| [4, 8].contains(count));
            pipeline.blobs(step.whole("keep")?, step.value("connectivity", "4 or 8", known)?.unwrap_or(8) as u8)
        }
        "c" => match step.list("outputs", TEXT, DeValue::as_str)? {
            Some(outputs) => pipeline.frame_code(code(step, file)?, &outputs),
            None => pipeline.pixel_code(code(step, file)?),
        },
        _ => unreachable!("every op is listed here"),
    })
}

/// A single `y` or `x` serves every window.
fn corners(step: &Keys<'_>) -> Result<Vec<[usize; 2]>> {
    let along = |key| step.required(key, |step, key| step.list(key, WHOLE, keys::whole));
    let (y, x) = (along("y")?, along("x")?);
    if y.len() != x.len() && y.len() != 1 && x.len() != 1 {
        let problem = format!("y has {} values but x has {}; give one of each for every window", y.len(), x.len());
        return Err(step.error_at("x", problem));
    }
    let pairs = y.iter().cycle().zip(x.iter().cycle());
    Ok(pairs.take(y.len().max(x.len())).map(|(&y, &x)| [y, x]).collect())
}

fn operand(step: &Keys<'_>, file: &mut PipelineFile) -> Result<Operand> {
    if step.either("value", "image")? == "value" {
        let convert = |value: &DeValue<'_>| match value.as_str() {
            Some("median") => Some(Operand::Median),
            _ => keys::number(value).map(Operand::Number),
        };
        let wanted = "a number or \"median\", or name a file with the key image";
        return step.required("value", |step, key| step.value(key, wanted, convert));
    }
    let path = step.document.resolve(step.required("image", Keys::text)?);
    let image = crate::open(path).map_err(|error| unreadable(step, "image", error))?;
    let (leading, last) = image.shape().split_at(image.shape().len().saturating_sub(2));
    if last.len() < 2 || leading.iter().any(|&len| len != 1) {
        let problem = format!("the image has the shape {:?}; give one grey frame", image.shape());
        return Err(step.error_at("image", problem));
    }
    let plane =
        image.select(&Vec::from_iter((0..leading.len()).map(|axis| (Axis::Number(axis as isize), Pick::One(0)))))?;
    let frame = plane.to_array().map_err(|error| unreadable(step, "image", error))?;
    file.images.push(image);
    Ok(Operand::Placed(frame, Box::new(plane.meta().clone())))
}

fn unreadable(step: &Keys<'_>, key: &str, error: Error) -> Error {
    match error {
        Error::Io { path, source } if source.kind() == std::io::ErrorKind::NotFound => {
            let remedy = "give its path from the pipeline's folder";
            step.error_at(key, format!("{key}: there is no file {path:?}; {remedy}"))
        }
        other => step.error_at(key, format!("{key}: {other}")),
    }
}

fn threshold(step: &Keys<'_>) -> Result<Threshold> {
    if step.either("value", "k")? == "k" {
        return step.required("k", Keys::number).map(Threshold::Spread);
    }
    let convert = |value: &DeValue<'_>| match value.as_str() {
        Some("otsu") => Some(Threshold::Otsu),
        _ => keys::number(value).map(Threshold::Value),
    };
    step.required("value", |step, key| step.value(key, "a number or \"otsu\"", convert))
}

/// The value of `key` if it is a length with a unit, as in `"2um"`.
fn length(step: &Keys<'_>, key: &str) -> Result<Option<Length>> {
    let text = step.get(key).and_then(DeValue::as_str).filter(|text| text.ends_with(char::is_alphabetic));
    text.map(|text| step.parse(key, text)).transpose()
}

fn brushed(pipeline: Pipeline, step: &Keys<'_>, add: fn(Pipeline, Brush) -> Pipeline) -> Result<Pipeline> {
    let radius = length(step, "radius")?;
    let brush = match step.text("shape")? {
        None | Some("disc") if radius.is_some() => Brush::Disc(0.0),
        Some("square") if radius.is_some() => Brush::Square(0),
        None | Some("disc") => Brush::Disc(step.number("radius")?.unwrap_or(1.0)),
        Some("square") => Brush::Square(step.whole("radius")?.unwrap_or(1)),
        Some(_) => return Err(step.wrong("shape", "\"disc\" or \"square\"")),
    };
    Ok(radius.into_iter().fold(add(pipeline, brush), Pipeline::sized))
}

/// Reads a size in pixels. One with a unit is 0 so far, and joins the `lengths`.
fn size<'k, T: Default>(
    step: &Keys<'k>,
    key: &'static str,
    read: fn(&Keys<'k>, &str) -> Result<Option<T>>,
    lengths: &mut Vec<(&'static str, Length)>,
) -> Result<Option<T>> {
    let Some(length) = length(step, key)? else { return read(step, key) };
    lengths.push((key, length));
    Ok(Some(T::default()))
}

fn with_lengths(pipeline: Pipeline, lengths: Vec<(&'static str, Length)>) -> Pipeline {
    lengths.into_iter().fold(pipeline, |pipeline, (name, length)| pipeline.sized_as(name, length))
}

fn bandpass(pipeline: Pipeline, step: &Keys<'_>) -> Result<Pipeline> {
    let mut lengths = Vec::new();
    let sigma = step.required("sigma", |step, _| size(step, "sigma", Keys::number, &mut lengths))?;
    let side = step.required("size", |step, _| size(step, "size", Keys::whole, &mut lengths))?;
    let is_exact = step.value("exact", "true or false", DeValue::as_bool)?.unwrap_or(false);
    let filter = Bandpass::new(sigma, side).threshold(step.number("threshold")?).exact(is_exact);
    Ok(with_lengths(pipeline.bandpass(filter), lengths))
}

fn peaks(pipeline: Pipeline, step: &Keys<'_>) -> Result<Pipeline> {
    let mut lengths = Vec::new();
    let diameter = step.required("diameter", |step, _| size(step, "diameter", Keys::whole, &mut lengths))?;
    let particles = Particles::new(diameter).separation(size(step, "separation", Keys::number, &mut lengths)?);
    let particles = step.number("min_mass")?.into_iter().fold(particles, Particles::min_mass);
    let particles = step.number("percentile")?.into_iter().fold(particles, Particles::percentile);
    Ok(with_lengths(pipeline.peaks(particles), lengths))
}

fn stats(step: &Keys<'_>) -> Result<Vec<Stat>> {
    let names = step.required("names", |step, key| step.list(key, TEXT, DeValue::as_str))?;
    names.iter().map(|name| step.parse("names", name)).collect()
}

fn rules(step: &Keys<'_>) -> Result<Rules> {
    let ddof = step.value("ddof", WHOLE, |value| u32::try_from(keys::whole(value)?).ok())?;
    let rules = Rules::default().nan(step.choice("nan")?).method(step.choice("method")?).ddof(ddof.unwrap_or(0));
    let rules = step.value("fill", "a number", keys::scalar)?.into_iter().fold(rules, |rules, fill| rules.fill(fill));
    Ok(step.number("bin_width")?.into_iter().fold(rules, Rules::bin_width))
}

fn code(step: &Keys<'_>, file: &mut PipelineFile) -> Result<Code> {
    let paths = |key| -> Result<Vec<_>> {
        let names = step.list(key, TEXT, DeValue::as_str)?.unwrap_or_default();
        Ok(names.into_iter().map(|name| step.document.resolve(name)).collect())
    };
    let source = |path: &Path, text: &str| {
        CodeFile::source(&path.file_name().unwrap_or_default().to_string_lossy(), Some(path.into()), text)
    };
    let mut sources = Vec::new();
    if step.either("source", "file")? == "source" {
        // With the blank lines, the compiler counts as the pipeline's file does.
        let above = "\n".repeat(step.line_of_text("source") - 1);
        sources.push(source(&step.document.path, &(above + step.required("source", Keys::text)?)));
    }
    for path in paths("file")? {
        sources.push(source(&path, &read_source(&path).map_err(|error| unreadable(step, "file", error))?));
    }
    let include_dirs = paths("include_dirs")?;
    let code = Code::from_files(sources).and_then(|code| code.with_headers(&include_dirs, |path| read_source(path)));
    let mut code = code.map_err(|error| step.error(error))?;
    let read = code.files().iter().filter_map(|own| own.path.clone());
    file.texts.extend(read.filter(|path| *path != step.document.path));
    let size =
        |value: &DeValue<'_>| value.as_str().map(String::from).or(keys::whole(value).map(|bytes| bytes.to_string()));
    if let Some(size) = step.value("heap", "a size such as \"1G\"", size)? {
        code = code.heap_of(&size).map_err(|error| step.error_at("heap", error))?;
    }
    let params = step.list("params", "a number", keys::number)?.unwrap_or_default();
    Ok(code.params(&Vec::from_iter(params.into_iter().map(|value| value as f32))))
}
