//! Finds the bounds of a task's events in each of its frames.

use anyhow::Result;
use cutflow_api::Data;
use cutflow_api::events::{EventId, Ids};
use cutflow_table::Frame;
use foldhash::HashMap;

/// The first frame leads. In the others, events come in the same order, and those that it lacks are dropped.
pub fn align(frames: Vec<Frame>, id: &[String]) -> Result<Vec<Data>> {
    let mut frames = frames.into_iter();
    let Some(leader) = frames.next() else { return Ok(Vec::new()) };
    let ids = Ids::of(&leader, id)?;
    let bounds = ids.bounds();
    let mut tables = Vec::new();
    for frame in frames {
        tables.push(follow(&ids, &bounds[..bounds.len() - 1], frame, id)?);
    }
    tables.insert(0, Data::Table { frame: leader, events: bounds });
    Ok(tables)
}

/// `starts` has the first row of each of the leader's events.
fn follow(leader: &Ids<'_>, starts: &[usize], frame: Frame, id: &[String]) -> Result<Data> {
    let ids = Ids::of(&frame, id)?;
    let is_same = |event: usize, row: usize| {
        leader.words.iter().zip(&ids.words).all(|(ours, theirs)| ours[starts[event]] == theirs[row])
    };
    let mut numbers: Option<HashMap<EventId, usize>> = None;
    let mut events = vec![0; starts.len() + 1];
    let mut kept = Vec::new();
    let mut next = 0;
    for pair in ids.bounds().windows(2) {
        let event = if next < starts.len() && is_same(next, pair[0]) {
            Some(next)
        } else {
            let all = || starts.iter().enumerate().map(|(event, &row)| (leader.get(row), event)).collect();
            numbers.get_or_insert_with(all).get(&ids.get(pair[0])).copied()
        };
        if let Some(event) = event {
            events[event + 1] += pair[1] - pair[0];
            kept.push(pair[0] as u32..pair[1] as u32);
            next = event + 1;
        }
    }
    for event in 1..events.len() {
        events[event] += events[event - 1];
    }
    let has_all = events[starts.len()] == frame.rows();
    let frame = if has_all { frame } else { frame.take(&Vec::from_iter(kept.into_iter().flatten())) };
    Ok(Data::Table { frame, events })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_that_one_frame_lacks_are_empty_or_dropped() {
        let frame = |events: &[i64]| Frame::new(events.len()).with("event", events.to_vec());
        let tables = align(vec![frame(&[7, 7, 3, 9]), frame(&[1, 7, 8, 9, 9])], &["event".to_owned()]).unwrap();
        let [Data::Table { events: leading, .. }, Data::Table { frame, events }] = &tables[..] else { panic!() };
        assert_eq!([leading, events], [&[0, 2, 3, 4], &[0, 1, 1, 3]]);
        assert_eq!(*frame.numbers::<i64>("event").unwrap(), [7, 9, 9]);
    }
}
