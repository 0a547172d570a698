//! Runs as a tree: kept up to date from events, and worded the same wherever it is shown.

pub mod wording;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use selector_core::{RunId, SelectionRequest};
use subagents::{Event, Record};

/// How much of a run's output is kept for reading.
const OUTPUT_BYTES: usize = 64 << 10;
/// How many finished runs and missed requests are kept, so that a console does not grow.
const FINISHED_KEPT: usize = 200;
const MISSED_KEPT: usize = 20;

#[derive(Debug)]
pub enum Update {
    Run(Event),
    /// A request that was withdrawn before anyone answered it.
    Missed(String),
}

impl Update {
    pub fn missed(request: &SelectionRequest) -> Self {
        let project = request.project.clone().unwrap_or_default();
        Self::Missed(format!(
            "{} · {} {} in {project}",
            request.description, request.host, request.agent
        ))
    }
}

/// What the operator can tell a run.
#[derive(Debug)]
pub enum Order {
    Stop,
    Steer(String),
}

#[derive(Debug)]
pub struct Node {
    pub record: Arc<Record>,
    pub output: String,
    arrival: u64,
}

#[derive(Debug, Default)]
pub struct Tree {
    nodes: HashMap<RunId, Node>,
    arrivals: u64,
    finished: VecDeque<RunId>,
    pub missed: VecDeque<String>,
}

impl Tree {
    pub fn apply(&mut self, update: Update) {
        match update {
            Update::Missed(request) => {
                self.missed.push_front(request);
                self.missed.truncate(MISSED_KEPT);
            }
            Update::Run(Event::Updated { run }) => self.put(run),
            Update::Run(Event::Finished { run }) => {
                let id = run.id.clone();
                let error = run.error.as_ref().map(|error| format!("\n[{error}]\n"));
                self.put(run);
                self.write(&id, &error.unwrap_or_default());
                self.finished.push_back(id);
                self.forget_oldest();
            }
            Update::Run(Event::Text { id, text }) => self.write(&id, &text),
            Update::Run(Event::Notice { id, message }) => {
                self.write(&id, &format!("\n[{message}]\n"));
            }
            Update::Run(_) => {}
        }
    }

    fn put(&mut self, record: Arc<Record>) {
        self.arrivals += 1;
        let fresh =
            || Node { record: Arc::clone(&record), output: String::new(), arrival: self.arrivals };
        let node = self.nodes.entry(record.id.clone()).or_insert_with(fresh);
        if let Some(step) = wording::step(&node.record, &record) {
            let gap = if node.output.is_empty() || node.output.ends_with('\n') { "" } else { "\n" };
            let line = format!("{gap}· {step}\n");
            node.write(&line);
        }
        node.record = record;
    }

    fn write(&mut self, id: &RunId, text: &str) {
        if let Some(node) = self.nodes.get_mut(id) {
            node.write(text);
        }
    }

    fn forget_oldest(&mut self) {
        if self.finished.len() > FINISHED_KEPT
            && let Some(id) = self.finished.pop_front()
            // It may have been resumed since.
            && self.nodes.get(&id).is_some_and(|node| node.record.status.is_finished())
        {
            self.nodes.remove(&id);
        }
    }

    pub fn get(&self, id: &RunId) -> Option<&Node> {
        self.nodes.get(id)
    }

    /// The records, in order of arrival.
    pub fn records(&self) -> Vec<&Record> {
        let mut nodes: Vec<_> = self.nodes.values().collect();
        nodes.sort_unstable_by_key(|node| node.arrival);
        nodes.into_iter().map(|node| node.record.as_ref()).collect()
    }

    /// Whether some run's clock is going.
    pub fn is_working(&self) -> bool {
        self.nodes
            .values()
            .any(|node| node.record.started_at.is_some() && !node.record.status.is_finished())
    }
}

impl Node {
    fn write(&mut self, text: &str) {
        self.output.push_str(text);
        if self.output.len() > 2 * OUTPUT_BYTES {
            self.output.drain(..self.output.ceil_char_boundary(self.output.len() - OUTPUT_BYTES));
        }
    }
}

/// `records` with their depths, each after its parent, and otherwise in the order given.
/// One whose parent is not among them stands at the top.
pub fn arrange<'a>(records: &[&'a Record]) -> Vec<(usize, &'a Record)> {
    let mut children: HashMap<&RunId, Vec<&Record>> =
        records.iter().map(|record| (&record.id, Vec::new())).collect();
    let mut stack = Vec::new();
    for &record in records.iter().rev() {
        match record.parent.as_ref().and_then(|parent| children.get_mut(parent)) {
            Some(siblings) => siblings.push(record),
            None => stack.push((0, record)),
        }
    }
    let mut rows = Vec::with_capacity(records.len());
    while let Some((depth, record)) = stack.pop() {
        rows.push((depth, record));
        stack.extend(
            children.remove(&record.id).into_iter().flatten().map(|child| (depth + 1, child)),
        );
    }
    rows
}

#[cfg(test)]
mod tests {
    use selector_core::Catalogue;
    use subagents::Status;

    use super::*;

    #[test]
    fn a_tree_does_not_grow_with_what_has_finished() {
        let mut tree = Tree::default();
        for _ in 0..1000 {
            let request = SelectionRequest::new("task", Catalogue::default());
            let mut run = Record::new(&request, ".".into());
            run.set_finished(Status::Completed, None);
            tree.apply(Update::Run(Event::Finished { run: run.into() }));
            tree.apply(Update::missed(&request));
        }
        assert_eq!((tree.records().len(), tree.missed.len()), (FINISHED_KEPT, MISSED_KEPT));
    }
}
