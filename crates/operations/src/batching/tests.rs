use std::collections::HashMap;
use std::future::pending;

use futures_util::future::join_all;
use onbeat_model::OperationError;
use onbeat_store::{StoreError, UnreadableRow};
use tokio::sync::{mpsc, oneshot};

use super::BatchReader;

type Read = (Vec<u8>, oneshot::Sender<u8>);

/// Each read tells the test its keys, and finds under all of them the value that the test sends back.
fn reader() -> (BatchReader<u8, u8>, mpsc::UnboundedReceiver<Read>) {
    let (began, reads) = mpsc::unbounded_channel();
    let reader = BatchReader::new(began, |began, mut keys: Vec<u8>| {
        keys.sort_unstable();
        let (finish, finished) = oneshot::channel();
        began.send((keys.clone(), finish)).unwrap();
        async move {
            let Ok(value) = finished.await else {
                return pending().await;
            };
            Ok(keys.into_iter().map(|key| (key, value)).collect())
        }
    });
    (reader, reads)
}

#[tokio::test]
async fn lookups_at_the_same_time_share_one_read() {
    let (reader, mut reads) = reader();
    let database = async {
        let (keys, finish) = reads.recv().await.unwrap();
        finish.send(7).unwrap();
        keys
    };
    let (values, keys) = tokio::join!(join_all([1, 2, 1].map(|key| reader.get(key))), database);
    assert_eq!(keys, [1, 2]);
    assert_eq!(values, vec![Ok(Some(7)); 3]);
}

#[tokio::test]
async fn a_lookup_is_not_answered_by_a_read_that_began_before_it() {
    let (reader, mut reads) = reader();
    let later = async {
        let (_, finish_first) = reads.recv().await.unwrap();
        let database = async {
            finish_first.send(7).unwrap();
            let (_, finish_second) = reads.recv().await.unwrap();
            finish_second.send(8).unwrap();
        };
        tokio::join!(biased; reader.get(1), database).0
    };
    assert_eq!(
        tokio::join!(reader.get(1), later),
        (Ok(Some(7)), Ok(Some(8)))
    );
}

#[tokio::test]
async fn a_read_that_never_ends_does_not_stop_later_lookups() {
    let (reader, mut reads) = reader();
    let later = async {
        drop(reads.recv().await);
        let database = async { reads.recv().await.unwrap().1.send(8).unwrap() };
        tokio::join!(reader.get(2), database).0
    };
    tokio::select! {
        value = reader.get(1) => panic!("a read that has not ended gave {value:?}"),
        value = later => assert_eq!(value, Ok(Some(8))),
    }
}

#[tokio::test]
async fn an_unreadable_row_fails_only_its_own_lookup() {
    let reader = BatchReader::new((), |(), keys: Vec<u8>| async move {
        if keys.contains(&2) {
            return Err(StoreError::Unreadable(UnreadableRow {
                table: "job".to_owned(),
                key: "id = 2".to_owned(),
                cause: "damaged".to_owned(),
            }));
        }
        Ok(HashMap::from([(1, 7)]))
    });
    let values = join_all([1, 2, 3].map(|key| reader.get(key))).await;
    assert_eq!(
        values,
        [Ok(Some(7)), Err(OperationError::Unavailable), Ok(None)]
    );
}
