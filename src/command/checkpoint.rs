//! When a checkpoint is saved: once, at the first of the points that the user has allowed.

use crate::{Limits, Machine, Reason};
use anyhow::Result;

use crate::command::output::Destination;

pub struct Saver {
    /// Until it has been saved.
    destination: Option<Destination>,
    instructions: Option<u64>,
    /// For the user, behind the report.
    notes: Vec<String>,
}

impl Saver {
    pub fn new(destination: Option<Destination>, instructions: Option<u64>) -> Saver {
        Saver { destination, instructions, notes: Vec::new() }
    }

    /// The limit on instructions, lowered to where it must stop.
    pub fn limit(&self, instructions: u64) -> u64 {
        self.instructions.filter(|_| self.destination.is_some()).map_or(instructions, |at| at.min(instructions))
    }

    pub fn ask(&self, limits: Limits) -> Limits {
        if self.destination.is_some() && self.instructions.is_none() { limits.checkpoint() } else { limits }
    }

    /// Saves, if a stop for this reason calls for that.
    pub fn consider(&mut self, machine: &mut Machine, reason: Reason) -> Result<()> {
        let is_due = match self.instructions {
            Some(at) => reason == Reason::InstructionLimit && machine.instructions() >= at,
            None => matches!(
                reason,
                Reason::Checkpoint | Reason::InstructionLimit | Reason::CycleLimit | Reason::Interrupted
            ),
        };
        if let Some(destination) = self.destination.take_if(|_| is_due) {
            let (name, mut file) = (destination.name().display().to_string(), destination.open()?);
            let conditions = machine.save(file.stream())?;
            file.finish()?;
            self.notes.push(format!("Saved {name} after {} instructions.", machine.instructions()));
            self.notes.extend(conditions.into_iter().map(|condition| format!("Warning: {condition}.")));
        }
        Ok(())
    }

    pub fn finish(mut self) -> Vec<String> {
        let missed =
            "Warning: no checkpoint was saved, since the run ended first; name an earlier point with --checkpoint-at.";
        self.notes.extend(self.destination.map(|_| missed.into()));
        self.notes
    }
}
