//! ScanImage: a page for each channel of each frame, and settings as lines such as `SI.hFastZ.enable = true`.

use serde_json::Value;
use voxlane::{Error, Result};

use crate::tiff::directory::{self, Tiff};
use crate::tiff::image::Image;
use crate::tiff::series::{Clues, Series};
use crate::tiff::stacks;

/// Since version 2016 the settings follow this number, after BigTIFF's header.
const SIGNATURE: u64 = 0x0703_0301;

pub(super) fn recognises(description: &str, software: &str) -> bool {
    software.starts_with("SI.") || description.starts_with("state.") || description.contains("scanimage.SI")
}

struct Settings(String);

impl Settings {
    /// The value of the first of these names that there is. Versions differ in what comes before a name.
    fn text(&self, names: &[&str]) -> Option<&str> {
        let pairs = || self.0.split(['\n', '\r']).filter_map(|line| line.split_once('='));
        let is_named =
            |key: &str, name| key.trim().strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        names.iter().find_map(|&name| pairs().find(|pair| is_named(pair.0, name))).map(|pair| pair.1.trim())
    }

    fn number(&self, names: &[&str]) -> Option<f64> {
        names.iter().find_map(|name| self.text(&[name])?.parse().ok())
    }

    /// A number that is finite and at least 1.
    fn count(&self, names: &[&str]) -> Option<usize> {
        self.number(names).filter(|count| (1.0..1e9).contains(count)).map(|count| count as usize)
    }

    fn flag(&self, names: &[&str]) -> Option<bool> {
        self.text(names).map(|text| matches!(text, "true" | "1"))
    }

    fn channels(&self) -> Option<usize> {
        let list = self.text(&["hChannels.channelSave", "channelsSave"]);
        let listed = list.map(|list| list.split(|c: char| !c.is_ascii_digit()).filter(|word| !word.is_empty()).count());
        listed.or_else(|| self.count(&["acq.numberOfChannelsSave"])).filter(|&count| count > 0)
    }

    /// How many scanned frames make a stored one.
    fn averaged(&self) -> usize {
        self.count(&["hScan2D.logAverageFactor", "acqNumAveragedFrames", "acq.numAvgFramesSave"]).unwrap_or(1)
    }

    /// The stored frames at each depth, unless they go on without end.
    fn repeats(&self) -> Option<usize> {
        let scanned = self.count(&["hStackManager.framesPerSlice", "acqNumFrames", "acq.numberOfFrames"])?;
        Some(if self.flag(&["acq.averaging"]) == Some(true) { 1 } else { (scanned / self.averaged()).max(1) })
    }

    fn depths(&self) -> Option<usize> {
        let names =
            ["hStackManager.actualNumSlices", "hStackManager.numSlices", "stackNumSlices", "acq.numberOfZSlices"];
        if self.flag(&["hStackManager.enable"]) == Some(false) { Some(1) } else { self.count(&names) }
    }

    /// Whether the focus sweeps through the depths again and again.
    fn is_swept(&self) -> bool {
        let mode = self.text(&["hStackManager.stackMode"]).map(|mode| mode == "'fast'");
        mode.or_else(|| self.flag(&["hFastZ.enable", "fastZEnable"])) == Some(true)
    }

    /// The frames at the end of a sweep, during which the focus flies back.
    fn flyback(&self) -> usize {
        let [with, without] =
            [["numFramesPerVolumeWithFlyback"], ["hStackManager.numFramesPerVolume"]].map(|name| self.count(&name));
        let is_discarded = self.flag(&["discardFlybackFrames", "fastZDiscardFlybackFrames"]) != Some(false);
        let named = self.count(&["numDiscardFlybackFrames", "fastZNumDiscardFrames"]).filter(|_| is_discarded);
        with.zip(without).map(|(with, without)| with.saturating_sub(without)).or(named).unwrap_or(0)
    }
}

fn refuse(tiff: &Tiff<'_>, problem: String) -> Error {
    tiff.refuse(format!("this ScanImage file {problem}; read it with ScanImage's own reader, and pass the array"))
}

/// The settings in the header and in the first page's texts.
fn settings(tiff: &Tiff<'_>, description: &str, software: &str) -> Result<Settings> {
    let header = tiff.header()?;
    let [fixed, regions] = [24, 28].map(|at| if header.long(16) == SIGNATURE { header.long(at) } else { 0 });
    let text = |offset, len| Ok::<_, Error>(directory::text(&tiff.record(offset, len)?.bytes));
    let settings = Settings([&text(32, fixed)?, software, description].join("\n"));
    let regions: Value = serde_json::from_str(&text(32 + fixed, regions)?).unwrap_or_default();
    let regions = regions["RoiGroups"]["imagingRoiGroup"]["rois"].as_array().map_or(1, Vec::len);
    if regions > 1 && settings.flag(&["mroiEnable"]) == Some(true) {
        return Err(refuse(tiff, format!("has {regions} regions (mROI) in each page")));
    }
    Ok(settings)
}

pub(super) fn image(tiff: &Tiff<'_>, description: &str, software: &str) -> Result<Image> {
    let settings = settings(tiff, description, software)?;
    let mut pages = stacks::main_pages(tiff)?;
    let channels = settings.channels().ok_or_else(|| refuse(tiff, "does not say which channels it has".into()))?;
    let frames = pages.len() / channels;
    let (repeats, depths) = match (settings.repeats(), settings.depths()) {
        (repeats, Some(depths @ 2..)) if settings.is_swept() => (repeats.unwrap_or(1), depths),
        // A stack may have been stopped before its last depth.
        (Some(repeats), Some(depths @ 2..)) if frames > repeats => (repeats, depths.min(frames / repeats)),
        (None, Some(depths @ 2..)) => (1, depths),
        (Some(repeats), None) if frames > repeats => (repeats, frames / repeats),
        _ => (frames.max(1), 1),
    };
    let is_swept = depths > 1 && settings.is_swept();
    let kept = repeats.saturating_mul(depths).saturating_mul(channels);
    let cycle = kept.saturating_add(if is_swept { settings.flyback().saturating_mul(channels) } else { 0 });
    // A long recording goes on in further files, wherever it is in a volume.
    let before = settings.count(&["frameNumbers", "Frame Number"]).map_or(0, |first| (first - 1) / settings.averaged());
    let starts_volume = !is_swept || before.saturating_mul(channels).is_multiple_of(cycle);
    if !starts_volume || !(pages.len().is_multiple_of(cycle) || pages.len() % cycle >= kept) {
        let volume = format!("{depths} depths, {repeats} frames and {channels} channels");
        return Err(refuse(tiff, format!("has {} pages, which are not whole volumes of {volume}", pages.len())));
    }
    pages = pages.chunks(cycle).flat_map(|volume| &volume[..kept]).copied().collect();
    let volumes = pages.len() / kept;
    let [slow, fast] = if volumes > 1 { ['t', 'm'] } else { ['m', 't'] };
    let outer = [(slow, volumes), ('z', depths), (fast, repeats), ('c', channels)];
    let mut series = Series::stacking(&outer, &Clues::of(tiff.page(pages[0]), "", pages.len())?);

    let step = settings.number(&["actualStackZStepSize", "stackZStepSize", "acq.zStepSize"]);
    series.set_micrometres([step.map(f64::abs).filter(|_| depths > 1), None, None]);
    let frame_rate = settings.number(&["scanFrameRate", "acq.frameRate"]).map(|rate| rate / settings.averaged() as f64);
    let rate = if volumes == 1 { frame_rate } else { settings.number(&["scanVolumeRate"]).filter(|_| is_swept) };
    series.set_seconds(rate.map(f64::recip));
    Ok(Image::of_pages(series, &pages))
}
