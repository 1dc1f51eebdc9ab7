//! The CF conventions, by which NetCDF and xarray's Zarr say what a variable's numbers and axes mean.

mod coordinates;
mod time;
#[allow(dead_code)]
mod values;

pub use coordinates::{Coordinate, meta};
#[cfg(feature = "hdf5")]
pub(crate) use time::Clock;
#[allow(unused_imports)]
pub(crate) use values::meaning;

/// A variable's attributes. An integer must not come as a float, and a float that JSON lacks comes as text, such as
/// `"NaN"` or `"-inf"`. A list of one value is that value.
pub(crate) type Attributes = serde_json::Map<String, serde_json::Value>;

/// The values of an attribute; none if it is absent.
fn listed<'a>(attributes: &'a Attributes, name: &str) -> &'a [serde_json::Value] {
    match attributes.get(name) {
        None | Some(serde_json::Value::Null) => &[],
        Some(serde_json::Value::Array(values)) => values,
        Some(value) => std::slice::from_ref(value),
    }
}

/// The text of an attribute, which is empty if it has none.
fn text<'a>(attributes: &'a Attributes, name: &str) -> &'a str {
    listed(attributes, name).first().and_then(serde_json::Value::as_str).unwrap_or_default().trim()
}
