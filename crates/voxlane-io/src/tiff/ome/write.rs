//! Describes a stack in OME-XML.

use voxlane::DType;

use crate::tiff::flavour::Stack;
use crate::tiff::series::unit_name;

/// The description of a stack whose type OME has.
pub(in crate::tiff) fn description(stack: &Stack<'_>) -> String {
    const SCHEMA: &str = "http://www.openmicroscopy.org/Schemas/OME/2016-06";
    let (grid, meta) = (&stack.grid, stack.meta);
    let present = stack.letters.chars().rev().filter(|letter| "zct".contains(*letter));
    let order: String = present.chain("czt".chars().filter(|letter| !stack.letters.contains(*letter))).collect();
    let kind = match grid.dtype {
        DType::F32 => "float",
        DType::F64 => "double",
        other => other.numpy_name(),
    };
    let mut pixels = format!(r#"ID="Pixels:0" DimensionOrder="XY{}" Type="{kind}""#, order.to_ascii_uppercase());
    for letter in "xyzct".chars() {
        let len = stack.len(letter) * if letter == 'c' { grid.samples } else { 1 };
        pixels += &format!(r#" Size{}="{len}""#, letter.to_ascii_uppercase());
    }
    // The schema has a closed list of units.
    let known = |unit: &Option<String>, names: &[&str]| match unit.as_deref().and_then(unit_name)?.as_str() {
        micro @ ("um" | "us") => Some(micro.replace('u', "&#181;")),
        other => names.contains(&other).then(|| other.replace("angstrom", "&#197;")),
    };
    let unit = known(&meta.unit, &["km", "m", "cm", "mm", "nm", "pm", "angstrom"]);
    for letter in "xyz".chars() {
        if let Some(step) = stack.step(letter).filter(|&step| step != 1.0 || unit.is_some()) {
            let (name, unit) =
                (format!("PhysicalSize{}", letter.to_ascii_uppercase()), unit.as_deref().unwrap_or("pixel"));
            pixels += &format!(r#" {name}="{step}" {name}Unit="{unit}""#);
        }
    }
    if let Some((step, unit)) = stack.step('t').zip(known(&meta.time_unit, &["d", "h", "min", "s", "ms", "ns"])) {
        pixels += &format!(r#" TimeIncrement="{step}" TimeIncrementUnit="{unit}""#);
    }
    let channel = |c| format!(r#"<Channel ID="Channel:0:{c}" SamplesPerPixel="{}"/>"#, grid.samples);
    let channels: String = (0..stack.len('c')).map(channel).collect();
    let (interleaved, data) = (grid.samples > 1, format!(r#"<TiffData IFD="0" PlaneCount="{}"/>"#, stack.pages));
    let image = format!(
        r#"<Image ID="Image:0"><Pixels {pixels} Interleaved="{interleaved}">{channels}{data}</Pixels></Image>"#
    );
    format!(r#"<?xml version="1.0" encoding="UTF-8"?><OME xmlns="{SCHEMA}" Creator="Voxlane">{image}</OME>"#)
}
