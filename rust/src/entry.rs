//! The names of the files in `PATH.queue`.

use crate::record::decimal;

const MAX_ORDER: u64 = 999_999_999_999_999;

/// The name of a doorway or a ticket. Tickets sort by their place in the queue.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Entry {
    /// `None` for a doorway.
    pub order: Option<u64>,
    token: u128,
    pub name: String,
}

impl Entry {
    pub fn doorway(token: u128) -> Self {
        Self { order: None, token, name: format!("c.{token:032x}") }
    }

    /// The ticket that this doorway becomes, unless `order` is above `MAX_ORDER`.
    pub fn to_ticket(&self, order: u64) -> Option<Self> {
        let name = format!("t.{order}-{}-{:032x}", std::process::id(), self.token);
        (order <= MAX_ORDER).then_some(Self { order: Some(order), token: self.token, name })
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (order, token) = match name.split_once('.')? {
            ("c", token) => (None, token),
            ("t", rest) => {
                let (order, rest) = rest.split_once('-')?;
                let (pid, token) = rest.split_once('-')?;
                (Some(decimal(pid, 10).and(decimal(order, 15))?), token)
            }
            _ => return None,
        };
        if token.len() != 32 || !is_hex(token) {
            return None;
        }
        Some(Self { order, token: u128::from_str_radix(token, 16).ok()?, name: name.to_owned() })
    }

    pub fn is_ticket(&self) -> bool {
        self.order.is_some()
    }

    /// The process number in a ticket's name.
    pub fn pid(&self) -> Option<u32> {
        self.name.split('-').nth(1)?.parse().ok()
    }

    /// The name of the socket at which this ticket's owner listens if it is an heir.
    pub fn address(&self) -> String {
        format!("h.{:08x}", self.token >> 96)
    }
}

pub(crate) fn is_address(name: &str) -> bool {
    name.strip_prefix("h.").is_some_and(|digits| digits.len() == 8 && is_hex(digits))
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tickets_sort_by_number_and_then_by_token() {
        let (low, high) = ("0".repeat(32), "f".repeat(32));
        let names = [format!("t.9-7-{low}"), format!("t.09-1-{high}"), format!("t.10-1-{low}")];
        assert!(names.map(|name| Entry::parse(&name).unwrap()).is_sorted());
    }
}
