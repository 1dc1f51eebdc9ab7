//! One dataset as an image, with what the conventions of NetCDF say about its values.

use voxlane::{DType, Result, Scalar};

use super::attributes::Attributes;
use super::axes::{self, Scale};
use super::catalogue::{self, NOT_A_COORDINATE};
use super::object::Object;
use super::variable::Variable;
use crate::{Dataset, OpenOptions, cf};

/// The dataset at `path`, under the name that NetCDF gives it too.
fn find(root: &Object, path: &str) -> Result<Option<Variable>> {
    let (group, name) = path.rsplit_once('/').unwrap_or(("", path));
    let object = match root.find(&format!("{group}/{NOT_A_COORDINATE}{name}"))? {
        None => root.find(path)?,
        renamed => renamed,
    };
    let name = format!("/{}", path.trim_matches('/'));
    object.filter(Object::is_dataset).map(|object| Variable::new(object, name)).transpose()
}

/// The dataset that the caller asks for. A path may name any, and spares the search of the whole file.
fn choose(root: &Object, options: &OpenOptions) -> Result<Variable> {
    let path = root.file.path();
    let wish = options.choice.series.as_deref().filter(|wish| wish.parse::<usize>().is_err());
    if let Some(variable) = wish.map(|wish| find(root, wish)).transpose()?.flatten() {
        options.choice.series(path, vec![variable.series()])?;
        return Ok(variable);
    }
    let images = catalogue::images(root)?;
    let name = &images[options.choice.series(path, images.clone())?].name;
    find(root, name)?.ok_or_else(|| root.file.input.damaged(format!("{name:?} is no dataset")))
}

/// What NetCDF writes where there is no data, unless a variable has a `_FillValue`. Bytes have no value to spare.
fn default_fill(dtype: DType) -> Option<Scalar> {
    Some(match dtype {
        DType::I16 => Scalar::Int(-32767),
        DType::U16 => Scalar::Int(u16::MAX.into()),
        DType::I32 => Scalar::Int(-2_147_483_647),
        DType::U32 => Scalar::Int(u32::MAX.into()),
        DType::I64 => Scalar::Int((i64::MIN + 2).into()),
        DType::U64 => Scalar::Int((u64::MAX - 1).into()),
        DType::F32 | DType::F64 => Scalar::Float(9.969_209_968_386_869e36),
        _ => return None,
    })
}

fn is_netcdf(root: &Object, attributes: &Attributes, scales: &[Option<Scale>]) -> Result<bool> {
    let is_marked = |own: &Attributes| own.has("_Netcdf4Dimid") || own.has("_Netcdf4Coordinates");
    let has_marks = is_marked(attributes) || scales.iter().flatten().any(|scale| is_marked(&scale.attributes));
    Ok(has_marks || root.attributes()?.has("_NCProperties"))
}

/// The shape in NetCDF, where a variable is as long as an unlimited dimension even if less of it was written.
fn grown_shape(variable: &Variable, scales: &[Option<Scale>]) -> Vec<usize> {
    let len = |axis: usize| match scales[axis].as_ref().map(|scale| &scale.variable.shape[..]) {
        Some(&[len]) if variable.max_shape[axis] == u64::MAX => variable.shape[axis].max(len),
        _ => variable.shape[axis],
    };
    (0..variable.shape.len()).map(len).collect()
}

pub(super) fn open(root: &Object, options: &OpenOptions) -> Result<Dataset> {
    let path = root.file.path();
    let variable = choose(root, options)?;
    let attributes = variable.object.attributes()?;
    let mut voxels = variable.voxels()?;
    let stored = voxels.number.dtype;
    if stored.size() == 1
        && (attributes.text("MATLAB_class") == Some("logical") || attributes.text("dtype") == Some("bool"))
    {
        voxels.number.dtype = DType::Bool;
    }
    let scales = axes::scales(root, &variable, &attributes)?;
    let is_netcdf = is_netcdf(root, &attributes, &scales)?;
    let shape = if is_netcdf { grown_shape(&variable, &scales) } else { variable.shape.clone() };
    let meta = axes::meta(&shape, &attributes, &scales)?;
    let mut meaning = cf::meaning(path, &attributes.0, voxels.number.dtype)?;
    if is_netcdf && !attributes.has("_FillValue") && !meaning.flips_sign {
        meaning.missing.extend(default_fill(stored));
    }
    meaning.apply(path, voxels.into_dataset(&shape, meta)?, options)
}
