//! Runs a chain whose inputs are on a GPU. A job that takes no part in its blocks has its arrays and results there whole.

use std::collections::HashMap;

use super::block::Blocks;
use super::graph::Kind;
use super::schedule::takes_part;
use super::stages::choose;
use super::{Deferred, Given};
use crate::cuda::{Buffer, Stream};
use crate::run::{Budget, Executor, Input, Region, Results, Session};
use crate::{Error, GpuStream, GpuView, Layout, Options, Outline, Result};

struct Stages<'a> {
    given: &'a GpuStream,
    stream: &'a Stream,
    options: Options<'a>,
    /// By node and result.
    arrays: HashMap<(usize, usize), GpuView>,
    /// They are freed in the order of the stream.
    buffers: Vec<Buffer>,
}

pub(super) fn run(
    result: &Deferred,
    given: &GpuStream,
    inputs: &[Given<'_, GpuView>],
    output: &GpuView,
    options: Options<'_>,
) -> Result<()> {
    let stream = given.open()?;
    let _current = stream.gpu().enter()?;
    if inputs.iter().any(|(input, view)| (input.shape(), input.dtype()) != (view.shape(), view.dtype())) {
        return Err(Error::argument("array", "it is not what the chain was written for; write it again"));
    }
    let arrays = inputs.iter().map(|&(input, view)| ((input.key(), 0), view.clone())).collect();
    Stages { given, stream: &stream, options, arrays, buffers: Vec::new() }.compute(result, output)
}

impl Stages<'_> {
    fn allocate(&mut self, Outline { shape, dtype, .. }: &Outline) -> Result<GpuView> {
        let layout = Layout::c_order(*dtype, shape)?;
        self.buffers.push(Buffer::pooled(self.stream, (layout.len() * dtype.size()).max(1))?);
        Ok(GpuView { address: self.buffers[self.buffers.len() - 1].address, layout })
    }

    fn compute(&mut self, result: &Deferred, output: &GpuView) -> Result<()> {
        let schedule = choose(result, &Budget::new(self.options.memory, Some(0)), |_| None);
        let sources = schedule.sources.iter().map(|own| self.whole(own)).collect::<Result<Vec<_>>>()?;
        let whole = Region::whole(result.shape());
        Session::on_gpu(&self.options, self.given, (whole.len(), schedule.cost(&whole.shape)), |session| {
            let results = &mut Results::on_gpu(std::slice::from_ref(output));
            Executor::new(session, sources.iter().map(Input::Gpu))
                .blocks(&mut Blocks::new(&schedule, &whole, None), results)
        })
    }

    fn whole(&mut self, own: &Deferred) -> Result<GpuView> {
        if let Some(view) = self.arrays.get(&(own.key(), own.output)) {
            return Ok(view.clone());
        }
        match &own.node.kind {
            Kind::Input(_) => return Err(Error::on_host("array")),
            Kind::Arranged(arrangement) => {
                let cropped = || Error::argument("mask", "it covers only a part of the input, on a GPU; pad it with 0");
                return arrangement.on_gpu(&self.whole(&own.node.operands[0])?).ok_or_else(cropped);
            }
            Kind::Job(plan, arrays) if !takes_part(&own.node, false) => {
                let arrays = arrays.try_map(|_, array| self.whole(array))?;
                let results =
                    own.node.outlines.iter().map(|outline| self.allocate(outline)).collect::<Result<Vec<_>>>()?;
                plan.run_on_gpu(self.given, arrays.map(|view| view), &results, &mut |_| Ok(()), self.options)?;
                self.arrays.extend(results.into_iter().enumerate().map(|(output, view)| ((own.key(), output), view)));
            }
            _ => {
                let view = self.allocate(own.outline())?;
                self.compute(own, &view)?;
                self.arrays.insert((own.key(), own.output), view);
            }
        }
        self.whole(own)
    }
}
