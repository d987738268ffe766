//! Limits hold a task before it starts, and never a run. So a card counts against each column that it has yet to
//! pass: when all have come as far as they can, no column has more than its limit.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Card;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// By name, in lower case.
    pub columns: BTreeMap<String, u32>,
    /// For the started tasks of each owner.
    pub per_person: Option<u32>,
    /// What people have asked for themselves. The lower one holds.
    pub people: BTreeMap<String, u32>,
}

impl Limits {
    fn of_column(&self, name: &str) -> Option<u32> {
        self.columns.get(&name.to_lowercase()).copied()
    }

    fn of_person(&self, name: &str) -> Option<u32> {
        self.people.get(name).copied().into_iter().chain(self.per_person).min()
    }
}

/// What the started tasks take.
#[derive(Default)]
pub struct Room {
    by_column: BTreeMap<String, u32>,
    by_owner: BTreeMap<String, u32>,
}

impl Room {
    pub fn take(&mut self, owner: &str, card: &Card) {
        *self.by_owner.entry(owner.to_owned()).or_default() += 1;
        for column in card.columns_ahead() {
            *self.by_column.entry(column.to_lowercase()).or_default() += 1;
        }
    }

    /// Why this card may not start.
    pub fn lack(&self, limits: &Limits, owner: &str, card: &Card) -> Option<String> {
        let reached = |limit: Option<u32>, taken: Option<&u32>| limit.filter(|limit| taken.unwrap_or(&0) >= limit);
        if let Some(limit) = reached(limits.of_person(owner), self.by_owner.get(owner)) {
            return Some(format!("{owner} is at their limit of {limit} started tasks"));
        }
        card.columns_ahead().iter().find_map(|column| {
            let limit = reached(limits.of_column(column), self.by_column.get(&column.to_lowercase()))?;
            Some(format!("{column} is at its limit of {limit}, with the tasks that are on their way there"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn card_in(column: &str) -> Card {
        Card { columns: ["Doing", "Review"].map(String::from).into(), column: column.into(), ..Card::default() }
    }

    #[test]
    fn a_card_takes_room_in_the_columns_ahead_and_none_in_those_behind() {
        let fits = |limited: &str, started_in| {
            let (limits, mut room) =
                (Limits { columns: [(limited.into(), 1)].into(), ..Limits::default() }, Room::default());
            room.take("ada", &card_in(started_in));
            room.lack(&limits, "ben", &card_in("Backlog")).is_none()
        };
        assert!(!fits("review", "Doing") && !fits("review", "Review") && !fits("doing", "Doing"));
        assert!(fits("doing", "Review"));
    }

    #[test]
    fn the_lower_of_a_persons_two_limits_holds() {
        let people = [("ada".into(), 1), ("ben".into(), 9)].into();
        let limits = Limits { per_person: Some(2), people, ..Limits::default() };
        assert_eq!(["ada", "ben", "cy"].map(|name| limits.of_person(name)), [Some(1), Some(2), Some(2)]);
    }
}
