//! Named steps.

use super::Step;
use crate::model::{StepFinished, StepStarted};
use crate::observer::error::Result;
use crate::observer::state::OpenStep;
use crate::observer::table::Key;

impl Step<'_, '_> {
    pub(super) fn start_step(&mut self, name: &str) -> Result {
        self.close_step(name)?;
        let sent = self.out.send(StepStarted { step_name: name.into(), ..Default::default() })?;
        let step = OpenStep { name: name.into(), number: self.state.next_number(), hidden: !sent };
        self.state.steps.put(Key::name(self.scope(), name), step);
        Ok(())
    }

    pub(super) fn end_step(&mut self, name: &str) -> Result {
        if self.state.steps.get(Key::name(self.scope(), name)).is_none() {
            self.start_step(name)?;
        }
        self.close_step(name)
    }

    fn close_step(&mut self, name: &str) -> Result {
        let key = Key::name(self.scope(), name);
        if self.state.steps.get(key).is_some_and(|step| !step.hidden) {
            self.out.send(StepFinished { step_name: name.into(), ..Default::default() })?;
        }
        self.state.steps.remove(key);
        Ok(())
    }

    /// Closes the speaker's steps, innermost first.
    pub(super) fn close_steps(&mut self) -> Result {
        let mut steps = self.state.steps.rows(Some(self.scope()));
        steps.sort_by_key(|(_, step)| step.number);
        steps.iter().rev().try_for_each(|(_, step)| self.close_step(&step.name))
    }
}
