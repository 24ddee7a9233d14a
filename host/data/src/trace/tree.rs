//! The parents and children of spans, in linear time and without recursion, whatever the ids claim.

use std::collections::HashMap;

use scorebox_model::Span;

/// A forest over the indices of spans. A span whose parent is missing is a root, and so is one span of each cycle.
pub struct Tree {
    pub parents: Vec<Option<usize>>,
    /// Every span, each after its parent.
    pub order: Vec<usize>,
}

impl Tree {
    pub fn of(spans: &[Span]) -> Self {
        let by_id: HashMap<&str, usize> = spans.iter().enumerate().map(|(at, span)| (span.id.as_str(), at)).collect();
        let mut parents: Vec<_> = spans.iter().map(|span| by_id.get(span.parent.as_deref()?).copied()).collect();
        let mut order = Vec::with_capacity(spans.len());
        // For each span, the climb that reached it first.
        let mut reached_by = vec![None; spans.len()];
        for start in 0..spans.len() {
            let (placed, mut next) = (order.len(), Some(start));
            while let Some(index) = next.filter(|&index| reached_by[index].is_none()) {
                reached_by[index] = Some(start);
                order.push(index);
                parents[index].take_if(|parent| reached_by[*parent] == Some(start));
                next = parents[index];
            }
            order[placed..].reverse();
        }
        Self { parents, order }
    }

    pub fn roots(&self) -> impl Iterator<Item = usize> {
        (0..self.parents.len()).filter(|&index| self.parents[index].is_none())
    }
}
