//! A pipeline on frames that come one after another.

use super::step::Step;
use super::{Operand, Pipeline};
use crate::{Live, Result};

impl Pipeline {
    /// For frames that come one after another. It refuses a step that needs the whole stack.
    pub fn live(&self) -> Result<Live> {
        self.check()?;
        let needs_all = |step: &Step| matches!(step, Step::Subtract(Operand::Median) | Step::Divide(Operand::Median));
        if let Some((index, step)) = self.steps.iter().enumerate().find(|(_, step)| needs_all(step)) {
            let problem = "the median needs the whole stack, but live frames come one by one; give a background image";
            return Err(step.error(index, problem));
        }
        Ok(Live::new(self.clone()))
    }
}
