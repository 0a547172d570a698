//! What the gate itself adds to a spawn.

use criterion::{Criterion, criterion_group, criterion_main};
use futures_util::FutureExt;
use selector_core::{
    Answer, Catalogue, Chooser, Level, Model, Policy, Query, Root, SelectionRequest,
};

fn catalogue(size: usize) -> Catalogue {
    let families = ["falcon", "heron", "kestrel", "osprey", "swift"];
    Catalogue::new((0..size).map(|n| {
        let id = format!("{}-{}.{}-mini", families[n % 5], n / 5 % 10, n / 50 % 2);
        Model::new(format!("lab{}", n / 100), id).with_levels([Level::Off, Level::Low])
    }))
}

fn gate(c: &mut Criterion) {
    for (models, waiting) in [(100, 0), (100_000, 0), (100, 10_000)] {
        let catalogue = catalogue(models);
        let request = || SelectionRequest::new("find the handlers", catalogue.clone());
        let (chooser, mut desk) = Chooser::attached();

        let root = Root::with(Policy::default().with_answer("lab0/heron-1.0-mini:low"));
        let gate = root.gate();
        if waiting == 0 {
            c.bench_function(&format!("policy/{models} models"), |b| {
                b.iter(|| gate.ask(request()).now_or_never());
            });
        }

        // Each round adds one request at the back and answers one at the front.
        let pair = catalogue[0].key().at(Level::Low);
        let root = Root::with(chooser);
        let gate = root.gate();
        let mut queue = std::collections::VecDeque::new();
        c.bench_function(&format!("chooser/{models} models/{waiting} waiting"), |b| {
            b.iter(|| {
                while queue.len() <= waiting {
                    let mut ask = Box::pin(gate.ask(request()));
                    assert!((&mut ask).now_or_never().is_none());
                    queue.push_back(ask);
                }
                desk.refresh();
                let front = desk.requests().next().map(|(ticket, _)| ticket)?;
                desk.answer(front, Ok(Answer::by_operator(pair.clone())));
                queue.pop_front()?.now_or_never()
            });
        });
    }
}

fn search(c: &mut Criterion) {
    let catalogue = catalogue(17_520);
    for query in ["k", "kestrel 4.1", "ksetrel"] {
        c.bench_function(&format!("search/17520 models/{query}"), |b| {
            b.iter(|| catalogue.search(&Query::new(query), None));
        });
    }
}

criterion_group!(benches, gate, search);
criterion_main!(benches);
