//! The building block that makes the order of arrival irrelevant.

use super::Time;

/// The newest value seen. Ties go to the greater value, so every order of arrival agrees.
#[derive(Debug, Clone, PartialEq)]
pub struct Latest<T>(Option<(Time, T)>);

impl<T> Default for Latest<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Ord> Latest<T> {
    pub fn set(&mut self, at: Time, value: T) {
        let offered = Some((at, value));
        if offered > self.0 {
            self.0 = offered;
        }
    }

    pub fn set_some(&mut self, at: Time, value: Option<T>) {
        if let Some(value) = value {
            self.set(at, value);
        }
    }

    pub fn get(&self) -> Option<&T> {
        self.0.as_ref().map(|(_, value)| value)
    }

    pub fn timed(&self) -> Option<(Time, &T)> {
        self.0.as_ref().map(|(at, value)| (*at, value))
    }
}
