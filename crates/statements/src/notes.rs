//! Collects a statement's notes, of which a large file must not make an endless list.

use jiff::civil::Date;

use crate::Line;

const MAX_NOTES: usize = 100;

#[derive(Default)]
pub struct Notes {
    kept: Vec<String>,
    dropped: u64,
}

impl Notes {
    pub fn add(&mut self, note: String) {
        if self.kept.len() < MAX_NOTES {
            self.kept.push(note);
        } else {
            self.dropped += 1;
        }
    }

    pub fn check_period(&mut self, period: Option<(Date, Date)>, lines: &[Line]) {
        if let Some((first, last)) = period
            && let Some(Line { booked_on, .. }) = lines.iter().find(|line| !(first..=last).contains(&line.booked_on))
        {
            self.add(format!("an entry of {booked_on} lies outside the stated period, {first} to {last}"));
        }
    }

    pub fn finish(mut self) -> Vec<String> {
        if self.dropped > 0 {
            self.kept.push(format!("and {} more notes", self.dropped));
        }
        self.kept
    }
}
