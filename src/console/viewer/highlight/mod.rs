//! Works out syntax colours on one background thread. A draw never waits for them.

mod parser;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};

use parking_lot::{Mutex, MutexGuard};

use self::parser::{Grammars, State};
use super::Wake;
use super::model::Source;
use crate::console::theme::Role;

/// Lines that are coloured, cached and asked for together.
const CHUNK: usize = 32;

/// The roles in a line, each with the byte that it ends at.
pub type Spans = Arc<[(usize, Option<Role>)]>;

/// A source's id, and the index of a chunk in it.
type Key = (u64, usize);

#[derive(Clone)]
struct Want {
    source: Arc<Source>,
    chunk: usize,
}

impl Want {
    fn key(&self) -> Key {
        (self.source.id, self.chunk)
    }
}

struct Chunk {
    lines: Vec<Spans>,
    /// Parsed from the top of the file, and not from a guessed start nearby.
    exact: bool,
}

#[derive(Clone, Default)]
struct Cache(Arc<Mutex<HashMap<Key, Chunk>>>);

impl Cache {
    fn lock(&self) -> MutexGuard<'_, HashMap<Key, Chunk>> {
        self.0.lock()
    }
}

/// The licences of the bundled syntax definitions that ask to be passed on, as Markdown.
pub fn acknowledgements() -> String {
    let mut text = String::from("# Syntax definitions\n\n");
    for licence in two_face::acknowledgement::listing().for_syntaxes() {
        licence.write_md(&mut text);
    }
    text
}

pub struct Highlighter {
    cache: Cache,
    wake: Wake,
    /// The thread starts with the first request, and ends when this is dropped.
    worker: Option<Sender<Vec<Want>>>,
    wanted: Vec<Want>,
    requested: Vec<Key>,
}

impl Highlighter {
    pub fn new(wake: Wake) -> Self {
        let cache = Cache::default();
        Self { cache, wake, worker: None, wanted: Vec::new(), requested: Vec::new() }
    }

    /// The colours of a line if they are ready. Either way it goes into the next request.
    pub fn spans(&mut self, source: &Arc<Source>, line: usize) -> Option<Spans> {
        let key = (source.id, line / CHUNK);
        if !self.wanted.iter().any(|want| want.key() == key) {
            self.wanted.push(Want { source: source.clone(), chunk: key.1 });
        }
        self.cache.lock().get(&key)?.lines.get(line % CHUNK).cloned()
    }

    /// Asks for the lines of the draw that just ended, in place of any earlier request.
    pub fn request(&mut self) {
        let wanted = std::mem::take(&mut self.wanted);
        if wanted.iter().map(Want::key).eq(self.requested.iter().copied()) {
            return;
        }
        self.requested = wanted.iter().map(Want::key).collect();
        let worker = self.worker.get_or_insert_with(|| {
            let (sender, requests) = channel();
            let (cache, wake) = (self.cache.clone(), self.wake.clone());
            let thread = std::thread::Builder::new().name("highlight".to_owned());
            // Without a thread, the code is only left uncoloured.
            _ = thread.spawn(move || run(&requests, &cache, &wake));
            sender
        });
        _ = worker.send(wanted);
    }
}

/// Chunks that may be parsed on the way to a visible one. One further off starts from a guess.
const NEAR: usize = 4;
/// Chunks that may be parsed afterwards to check such a guess.
const REACH: usize = 640;
const MOST_CHUNKS: usize = 512;
const MOST_SOURCES: usize = 16;

fn run(requests: &Receiver<Vec<Want>>, cache: &Cache, wake: &Wake) {
    let mut worker = Worker { grammars: Grammars::load(), states: HashMap::new(), cache, wake };
    let mut wants = Vec::new();
    loop {
        let request = match requests.try_recv() {
            Err(TryRecvError::Empty) if worker.step(&wants) => continue,
            Err(_) => requests.recv().ok(),
            Ok(request) => Some(request),
        };
        let Some(visible) = request else { return };
        wants = with_neighbours(visible);
    }
}

/// Adds the chunks that scrolling will reach next, after the visible ones.
fn with_neighbours(mut wants: Vec<Want>) -> Vec<Want> {
    for Want { source, chunk } in wants.clone() {
        for chunk in [chunk + 1, chunk.saturating_sub(1)] {
            let want = Want { source: source.clone(), chunk };
            if chunk * CHUNK < source.lines() && wants.iter().all(|other| other.key() != want.key())
            {
                wants.push(want);
            }
        }
    }
    wants
}

struct Worker<'a> {
    grammars: Grammars,
    /// For each source, the parser's state at the start of each chunk that it has reached.
    states: HashMap<u64, Vec<State>>,
    cache: &'a Cache,
    wake: &'a Wake,
}

impl Worker<'_> {
    /// Does the most urgent piece of work. False if there is none.
    fn step(&mut self, wants: &[Want]) -> bool {
        let exact = |want: &Want| self.cache.lock().get(&want.key()).map(|chunk| chunk.exact);
        let distance = |want: &Want| {
            want.chunk.saturating_sub(self.states.get(&want.source.id).map_or(0, Vec::len))
        };
        let missing = wants.iter().find(|want| exact(want).is_none());
        let guessed =
            || wants.iter().find(|want| exact(want) == Some(false) && distance(want) <= REACH);
        let Some(want) = missing.or_else(guessed) else { return false };
        let chunk = if missing.is_some() && distance(want) > NEAR {
            Some(self.guess(want))
        } else {
            self.advance(want)
        };
        if let Some(chunk) = chunk {
            self.store(want, chunk, wants);
        }
        true
    }

    /// Parses one more chunk on the way to `want`, and returns it if it is that one.
    fn advance(&mut self, Want { source, chunk }: &Want) -> Option<Chunk> {
        let states =
            self.states.entry(source.id).or_insert_with(|| vec![self.grammars.start(source)]);
        let index = (*chunk).min(states.len() - 1);
        let mut state = states[index].clone();
        let lines = self.grammars.parse(&mut state, source, index * CHUNK..(index + 1) * CHUNK);
        if index + 1 == states.len() {
            states.push(state);
        }
        (index == *chunk).then_some(Chunk { lines, exact: true })
    }

    fn guess(&self, Want { source, chunk }: &Want) -> Chunk {
        let first = chunk * CHUNK;
        let start = likely_top_level(source, first);
        let mut state = self.grammars.start(source);
        let mut lines = self.grammars.parse(&mut state, source, start..first + CHUNK);
        Chunk { lines: lines.split_off(first - start), exact: false }
    }

    fn store(&mut self, want: &Want, chunk: Chunk, wants: &[Want]) {
        if self.states.len() > MOST_SOURCES {
            self.states.retain(|id, _| wants.iter().any(|want| want.source.id == *id));
        }
        let mut cache = self.cache.lock();
        if cache.len() >= MOST_CHUNKS {
            cache.retain(|key, _| wants.iter().any(|want| want.key() == *key));
        }
        let news = cache.get(&want.key()).is_none_or(|old| old.lines != chunk.lines);
        cache.insert(want.key(), chunk);
        drop(cache);
        if news {
            (self.wake)();
        }
    }
}

/// A line at or shortly before `line` that is unlikely to be inside a comment or a string.
fn likely_top_level(source: &Source, line: usize) -> usize {
    let candidates = || (line.saturating_sub(NEAR * CHUNK).max(1)..=line).rev();
    let after_blank = |line: &usize| source.body(line - 1).is_empty();
    let opens = |line: &usize| source.body(*line).ends_with(['{', ':', ';']);
    let unindented =
        |line: &usize| source.body(*line).starts_with(|c: char| c.is_ascii_lowercase());
    (candidates().find(|line| unindented(line) && opens(line)))
        .or_else(|| candidates().find(|line| after_blank(line) && opens(line)))
        .or_else(|| candidates().find(after_blank))
        .unwrap_or(line)
}
