//! GeoTIFF's size of a pixel, and GDAL's scale and no-data.

use voxlane::{Result, Scalar};

use super::directory::Tags;
use super::series::Series;
use super::values::Calibration;
use super::{tag, xml};

/// Whether the page is a map of numbers, such as classes of land, whose palette only shows them.
pub(super) fn is_raster(tags: Tags<'_>) -> bool {
    [tag::GEO_KEYS, tag::GEO_PIXEL_SCALE, tag::GEO_TRANSFORMATION, tag::GDAL_NO_DATA].iter().any(|&tag| tags.has(tag))
}

fn unit(tags: Tags<'_>) -> Result<Option<&'static str>> {
    const MODEL: u64 = 1024;
    const GEOGRAPHIC: u64 = 2;
    const ANGULAR_UNIT: u64 = 2054;
    const LINEAR_UNIT: u64 = 3076;
    // After a heading, each key has its number, the tag of its value or 0, a count, and the value.
    let keys = tags.numbers(tag::GEO_KEYS, 1024)?;
    let key = |number| keys.chunks_exact(4).skip(1).find(|key| key[..2] == [number, 0]).map(|key| key[3]);
    let code = if key(MODEL) == Some(GEOGRAPHIC) { key(ANGULAR_UNIT).or(Some(9102)) } else { key(LINEAR_UNIT) };
    Ok(match code {
        Some(9001) => Some("m"),
        Some(9002) => Some("foot"),
        Some(9003) => Some("US survey foot"),
        Some(9036) => Some("km"),
        Some(9102 | 9122) => Some("degree"),
        _ => None,
    })
}

pub(super) fn set_pixel_size(tags: Tags<'_>, series: &mut Series) -> Result<()> {
    let [along_x, along_y] = match (tags.reals(tag::GEO_PIXEL_SCALE)?, tags.reals(tag::GEO_TRANSFORMATION)?) {
        (Some(scale), _) => scale.map(f64::abs),
        (None, Some([a, b, _, _, c, d])) => [a.hypot(c), b.hypot(d)],
        (None, None) => return Ok(()),
    };
    series.steps[2..].copy_from_slice(&[along_y, along_x]);
    series.unit = unit(tags)?.map(Into::into);
    Ok(())
}

/// The stored number that stands for no data.
pub(super) fn no_data(tags: Tags<'_>) -> Result<Option<Scalar>> {
    let text = tags.text(tag::GDAL_NO_DATA)?;
    let text = text.trim().replace(',', ".");
    let number = text.parse().map(Scalar::Int).or_else(|_| text.parse().map(Scalar::Float));
    match number {
        // Programs print the least f32 with too few digits, and GDAL knows it again.
        Ok(Scalar::Float(value)) if (value.abs() / f64::from(f32::MAX) - 1.0).abs() < 1e-5 => {
            let is_single = tags.number(tag::BITS, 1)? == 32;
            Ok(Some(Scalar::Float(if is_single { f64::from(f32::MAX).copysign(value) } else { value })))
        }
        Ok(number) => Ok(Some(number).filter(|number| !number.to_f64().is_nan())),
        // These are how some C libraries print what is not finite.
        Err(_) if text.is_empty() || text.contains("#QNAN") || text.contains("#IND") => Ok(None),
        Err(_) => Err(tags.tiff.input.damaged(format!("GDAL's no-data value is {text:.24?}"))),
    }
}

/// The scale and offset, which all bands must share.
pub(super) fn calibration(tags: Tags<'_>, bands: usize) -> Result<Option<Calibration>> {
    let text = tags.text(tag::GDAL_METADATA)?;
    if !text.contains("scale") && !text.contains("offset") {
        return Ok(None);
    }
    let document = xml::parse(&tags.tiff.input.path, "GDAL's metadata", &text)?;
    let shared = |role: &str, default: f64| {
        let items = xml::children(document.root_element(), "Item").filter(|item| item.attribute("role") == Some(role));
        let numbers: Option<Vec<f64>> = items.map(|item| item.text()?.trim().parse().ok()).collect();
        let mut numbers = numbers.ok_or_else(|| tags.tiff.input.damaged(format!("GDAL's {role} is no number")))?;
        numbers.extend((numbers.len() < bands).then_some(default));
        if numbers.iter().all(|number| number.to_bits() == numbers[0].to_bits() || *number == numbers[0]) {
            return Ok(numbers[0]);
        }
        Err(tags.tiff.refuse(format!("its bands differ in GDAL's {role}; apply that with gdal_translate -unscale")))
    };
    Ok(Some(Calibration::Line { slope: shared("scale", 1.0)?, intercept: shared("offset", 0.0)? }))
}
