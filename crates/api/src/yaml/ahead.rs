//! Runs an iterator on another thread, a little ahead of whoever takes its items.

use std::sync::mpsc::sync_channel;

const BATCH: usize = 1024;
const BATCHES_AHEAD: usize = 4;

/// Gives `take` the items up to the first error, which is the last. Where no thread can be had, it does without.
pub(super) fn try_for_each<T: Send, F: Send, I: Iterator<Item = Result<T, F>>, E>(
    is_worth_a_thread: bool,
    items: impl Fn() -> I + Sync,
    take: impl FnMut(Result<T, F>) -> Result<(), E>,
) -> Result<(), E> {
    let until_error =
        || items().scan(false, |has_failed, item| (!std::mem::replace(has_failed, item.is_err())).then_some(item));
    if !is_worth_a_thread {
        return until_error().try_for_each(take);
    }
    std::thread::scope(|scope| {
        let (sender, batches) = sync_channel(BATCHES_AHEAD);
        let produce = move || {
            let mut items = until_error().fuse();
            let batches = std::iter::repeat_with(|| Vec::from_iter(items.by_ref().take(BATCH)));
            batches.take_while(|batch| !batch.is_empty()).try_for_each(|batch| sender.send(batch)).is_ok()
        };
        match std::thread::Builder::new().spawn_scoped(scope, produce) {
            Ok(_) => batches.into_iter().flatten().try_for_each(take),
            Err(_) => until_error().try_for_each(take),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_come_in_order_up_to_either_sides_first_error_even_if_they_have_no_end() {
        for (is_apart, fails_at, refused) in [(true, 3000, 9000), (true, 9000, 2048), (false, 3000, 9000)] {
            let (items, mut taken) = (|| (0..).map(|item| if item == fails_at { Err(item) } else { Ok(item) }), vec![]);
            let outcome = try_for_each(is_apart, items, |item| {
                taken.push(item.unwrap_or(fails_at));
                if item == Ok(refused) { Err(refused) } else { Ok(()) }
            });
            assert_eq!(taken, Vec::from_iter(0..=fails_at.min(refused)));
            assert_eq!(outcome.is_err(), refused < fails_at);
        }
    }
}
