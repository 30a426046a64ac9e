//! Where each record of a run waits, and which node is visited next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::grammar::{Grammar, LiteralId, Node};
use super::scalars::Family;

#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub at: u32,
    pub row: u8,
}

/// The cursors that wait, and the order in which their nodes are visited. That is the order of the members in the
/// records, as far as there is one, so that a record with an optional member catches up with the rest.
#[derive(Default)]
pub struct Queue {
    /// By slot and stage.
    nodes: Vec<[NodeState; 3]>,
    this_sweep: BinaryHeap<Reverse<(u32, Node)>>,
    next_sweep: BinaryHeap<Reverse<(u32, Node)>>,
    /// Of the node that is being visited.
    rank: u32,
}

#[derive(Default)]
pub struct NodeState {
    waiting: Vec<Cursor>,
    /// Zero until it is first reached.
    rank: u32,
    /// The literal that most records have gone on with.
    pub usual: LiteralId,
    pub family: Family,
}

impl Queue {
    /// Sends the cursors of a new run to the start.
    pub fn start(&mut self, cursors: &mut Vec<Cursor>, grammar: &Grammar) {
        self.rank = 0;
        self.send_all(Node::START, cursors, grammar);
    }

    #[inline(always)]
    pub fn state(&mut self, node: Node) -> &mut NodeState {
        if self.nodes.len() <= usize::from(node.slot) {
            self.nodes
                .resize_with(usize::from(node.slot) + 1, Default::default);
        }
        &mut self.nodes[usize::from(node.slot)][node.stage as usize]
    }

    /// The list that at least one cursor is about to join.
    #[inline(always)]
    pub fn waiting_at(&mut self, node: Node, grammar: &Grammar) -> &mut Vec<Cursor> {
        if self.state(node).waiting.is_empty() {
            self.schedule(node, grammar.slots[usize::from(node.slot)].repeats);
        }
        &mut self.state(node).waiting
    }

    pub fn send_all(&mut self, node: Node, cursors: &mut Vec<Cursor>, grammar: &Grammar) {
        if cursors.is_empty() {
            return;
        }
        match self.waiting_at(node, grammar) {
            waiting if waiting.is_empty() => std::mem::swap(waiting, cursors),
            waiting => waiting.append(cursors),
        }
    }

    /// A step back waits for the next sweep, unless it is within an array, whose end the others can wait for.
    #[inline(never)]
    fn schedule(&mut self, node: Node, repeats: bool) {
        let current = self.rank;
        if self.state(node).rank == 0 {
            let all = self.nodes.iter_mut().flatten();
            all.for_each(|state| state.rank += u32::from(state.rank > current));
            self.state(node).rank = current + 1;
        }
        let rank = self.state(node).rank;
        let sweep = if rank > current || repeats {
            &mut self.this_sweep
        } else {
            &mut self.next_sweep
        };
        sweep.push(Reverse((rank, node)));
    }

    /// Moves the next node's cursors into an empty list.
    pub fn next(&mut self, cursors: &mut Vec<Cursor>) -> Option<Node> {
        if self.this_sweep.is_empty() {
            std::mem::swap(&mut self.this_sweep, &mut self.next_sweep);
        }
        let Reverse((_, node)) = self.this_sweep.pop()?;
        let state = self.state(node);
        std::mem::swap(&mut state.waiting, cursors);
        self.rank = state.rank;
        Some(node)
    }
}
