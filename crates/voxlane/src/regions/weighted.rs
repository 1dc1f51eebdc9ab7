//! Centroids that are weighted by the values: the sums of the values times an index, over those of the values.

use super::columns::{numbers, position};
use super::{Columns, Partition, Regions};
use crate::cuda::Buffer;
use crate::group::Rules;
use crate::{Array, DType, Deferred, GpuStream, GpuView, Layout, Options, Outline, Result, Source, Stat, Table};

/// A factor that broadcasts along the input: 1, or the index along one of its axes.
fn factor(shape: &[usize], axis: Option<usize>) -> Result<Array> {
    let own = Vec::from_iter((0..shape.len()).map(|own| if Some(own) == axis { shape[own] } else { 1 }));
    let indices = numbers(own.iter().product(), |index| if axis.is_some() { index as f64 } else { 1.0 })?;
    Array::from_slice(indices.as_slice::<f64>().unwrap_or_default(), &own)
}

/// The inputs of the product of an array and a factor, and that.
fn product(shape: &[usize], dtype: DType, factor: &Array) -> Result<[Deferred; 3]> {
    let [values, factor] =
        [Outline { shape: shape.into(), dtype, meta: None }, Outline::of(factor, None)].map(Deferred::input);
    let product = (&values * &factor)?;
    Ok([values, factor, product])
}

/// The columns for regions of `ndim` axes, from the table of `sums` for each factor.
fn columns(shape: &[usize], ndim: usize, mut sums: impl FnMut(Array) -> Result<Table>) -> Result<Columns> {
    let mut sums =
        |axis| Ok::<_, crate::Error>(sums(factor(shape, axis)?)?.columns.pop().expect("the sums come last").1);
    let total = sums(None)?;
    let column = |axis: usize| {
        let moment = sums(Some(shape.len() - ndim + axis))?;
        let [moment, total] = [&moment, &total].map(|own| own.as_slice::<f64>().expect("real columns are f64"));
        Ok((position("weighted_centroid", axis, ndim), numbers(total.len(), |row| moment[row] / total[row])?))
    };
    (0..ndim).map(column).collect()
}

impl<'a> Regions<'a> {
    fn summing(&self, options: Options<'a>) -> Self {
        let rules = Rules { nan: self.rules.nan, ..Rules::default() };
        Self { features: vec![Stat::Sum.into()], rules, texture: Default::default(), options, ..self.clone() }
    }

    pub(super) fn weighted(
        &self,
        input: &dyn Source,
        by: &Partition<'_, dyn Source + '_>,
        ndim: usize,
    ) -> Result<Columns> {
        columns(input.shape(), ndim, |factor| {
            let ([values, factors, product], options) =
                (product(input.shape(), input.dtype(), &factor)?, self.options.halved());
            let whole = crate::Arranged::new(input, crate::Arrangement::identity(input.shape()));
            let given = vec![(&values, std::sync::Arc::new(whole) as _), (&factors, std::sync::Arc::new(factor) as _)];
            self.summing(options).run(&product.source(given, options)?, by.clone())
        })
    }

    pub(super) fn weighted_on_gpu(
        &self,
        given: &GpuStream,
        (input, mask): (&GpuView, Option<&GpuView>),
        by: &Partition<'_, GpuView>,
        ndim: usize,
    ) -> Result<Columns> {
        let stream = given.open()?;
        let _current = stream.gpu().enter()?;
        let buffer = Buffer::pooled(&stream, 8 * input.layout.len().max(1))?;
        let products = GpuView { address: buffer.address, layout: Layout::c_order(DType::F64, input.shape())? };
        columns(input.shape(), ndim, |factor| {
            if !input.layout.is_empty() {
                let ([values, factors, product], own) =
                    (product(input.shape(), input.dtype(), &factor)?, Buffer::filled(&stream, factor.as_bytes())?);
                let factor = GpuView { address: own.address, layout: factor.view().layout };
                product.run_on_gpu(given, &[(&values, input), (&factors, &factor)], &products, self.options)?;
            }
            self.summing(self.options).run_on_gpu(given, &products, mask, by.clone())
        })
    }
}
