//! A journal that has been read: each request with the event that ended it.

use std::collections::{BTreeMap, HashMap, VecDeque};

use synapse_base::words::shorten;
use synapse_base::{Timestamp, json};

use super::journal::{Line, Request, Start};
use super::writes::MadeWrite;
use crate::machine::{Event, Place, Returned};

const SUBJECT_CHARS: usize = 80;

pub struct Recording {
    pub(super) start: Start<'static>,
    pub(super) started_at: Timestamp,
    /// The events that end no wait, such as a cancel or a retry, by their positions among all events.
    pub(super) unasked: BTreeMap<usize, TimedEvent>,
    pub(super) writes: Vec<MadeWrite>,
    exchanges: Vec<Option<Exchange>>,
    /// These two give positions in `exchanges`.
    by_place: HashMap<(String, Place), VecDeque<usize>>,
    by_digest: HashMap<String, VecDeque<usize>>,
}

pub(super) struct TimedEvent {
    pub(super) at: Timestamp,
    pub(super) event: Event,
}

pub(super) struct Exchange {
    pub(super) deadline: Option<Timestamp>,
    /// The event and its position. A request that is still open, or was withdrawn, has none.
    pub(super) reply: Option<(usize, TimedEvent)>,
}

impl Recording {
    /// Returns `None` unless the journal is whole, from the run's start on.
    pub fn read(journal: &str) -> Option<Self> {
        let mut lines = journal.lines().map(serde_json::from_str::<Line<'static>>);
        let Line::Start(start) = lines.next()?.ok()? else { return None };
        let mut recording = Self {
            start,
            started_at: Timestamp::default(),
            unasked: BTreeMap::new(),
            writes: Vec::new(),
            exchanges: Vec::new(),
            by_place: HashMap::new(),
            by_digest: HashMap::new(),
        };
        let mut now = Timestamp::default();
        let mut open = HashMap::new();
        let mut position = 0;
        for line in lines {
            match line.ok()? {
                Line::Start(_) => return None,
                Line::At(time) => now = time,
                Line::Request(request) => _ = open.insert(request.ticket, recording.add(request)),
                Line::Event(event) => {
                    let mut timed = TimedEvent { at: now, event: event.into_owned() };
                    match timed.event.ticket_mut().map(|ticket| open.remove(ticket)) {
                        None => _ = recording.unasked.insert(position, timed),
                        Some(Some((exchange, write))) => recording.end(exchange, write, position, timed),
                        // The event came late or twice, and the run ignored it.
                        Some(None) => continue,
                    }
                    position += 1;
                }
            }
        }
        recording.started_at = recording.unasked.get(&0).map_or(now, |first| first.at);
        Some(recording)
    }

    /// The start of the run's message, or of its inputs if it had none.
    pub fn subject(&self) -> String {
        let Start { message, inputs, .. } = &self.start;
        let subject = if message.is_empty() && !inputs.is_empty() { &json::to_text(inputs) } else { &**message };
        shorten(subject, SUBJECT_CHARS)
    }

    /// Returns the request's position among the exchanges, and among the writes if it is one.
    fn add(&mut self, request: Request) -> (usize, Option<usize>) {
        let exchange = self.exchanges.len();
        self.exchanges.push(Some(Exchange { deadline: request.deadline, reply: None }));
        self.by_place.entry((request.digest.clone(), request.at.clone())).or_default().push_back(exchange);
        self.by_digest.entry(request.digest.clone()).or_default().push_back(exchange);
        let write = MadeWrite::of(request).map(|write| {
            self.writes.push(write);
            self.writes.len() - 1
        });
        (exchange, write)
    }

    fn end(&mut self, exchange: usize, write: Option<usize>, position: usize, timed: TimedEvent) {
        if let Some(write) = write {
            self.writes[write].has_succeeded =
                matches!(timed.event, Event::Returned(_, Returned { result: Ok(_), .. }));
        }
        if let Some(exchange) = &mut self.exchanges[exchange] {
            exchange.reply = Some((position, timed));
        }
    }

    /// Takes the first exchange that had the same request at the same place.
    pub(super) fn take_from_same_place(&mut self, request: &Request) -> Option<Exchange> {
        let positions = self.by_place.get_mut(&(request.digest.clone(), request.at.clone()))?;
        first_unused(positions, &mut self.exchanges)
    }

    /// This is for a step that has been renamed or moved.
    pub(super) fn take_from_anywhere(&mut self, request: &Request) -> Option<Exchange> {
        first_unused(self.by_digest.get_mut(&request.digest)?, &mut self.exchanges)
    }
}

fn first_unused(positions: &mut VecDeque<usize>, exchanges: &mut [Option<Exchange>]) -> Option<Exchange> {
    std::iter::from_fn(|| positions.pop_front()).find_map(|position| exchanges[position].take())
}
