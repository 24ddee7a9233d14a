//! A run folder gives back what was written, whenever its writer stopped.

use scorebox_model::{Failure, Feedback, Outcome, Row, Step, code};
use scorebox_store::{CallStatus, Chunk, Error, Manifest, Records, Run, Slot, Status, Store, Writer};

fn start(store: &Store) -> Writer {
    let scorers = vec![Step { name: "length".into(), ..Step::default() }];
    store.create(Manifest { scorers, ..Manifest::starting_now() }, &[]).unwrap()
}

fn write_call(writer: &mut Writer, row: u32, result: Result<i32, Failure>) {
    let mut records = Records::default();
    let result = result.map(|value| vec![Feedback::new(Outcome::Integer(value))]);
    records.push_call(Slot { row, repeat: 0 }, 0, result.into());
    writer.write_results(&mut records).unwrap();
}

fn write_row(writer: &mut Writer, row: u32) {
    let mut chunk = Chunk::default();
    chunk.push(&Row::parse(&format!(r#"{{"outputs":{row},"tags":{{"odd":{}}}}}"#, row % 2)).unwrap());
    writer.write_rows(chunk).unwrap();
}

fn values(run: &Run) -> Vec<f64> {
    run.scores().unwrap().columns[0].entries.iter().filter_map(|entry| entry.number()).collect()
}

#[test]
fn the_last_record_wins_whatever_the_order() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = start(&Store::new(folder.path().into()));
    (0..3).for_each(|row| write_row(&mut writer, row));
    write_call(&mut writer, 2, Ok(5));
    write_call(&mut writer, 0, Err(Failure::new(code::TRAP, "first try")));
    write_call(&mut writer, 1, Err(Failure::new(code::TRAP, "stays")));
    write_call(&mut writer, 0, Ok(1));
    write_call(&mut writer, 2, Ok(3));

    let run = writer.run();
    assert_eq!(values(run), [1.0, 3.0]);
    let results = &run.scores().unwrap().scorers[0];
    assert_eq!(results.statuses, [CallStatus::Scored, CallStatus::Failed, CallStatus::Scored]);
    assert_eq!((results.errors[0].count, results.errors[0].first.message.as_str()), (1, "stays"));
    let index = run.index().unwrap();
    let mut reader = index.reader().unwrap();
    let last = reader.evaluation(Slot { row: 2, repeat: 0 }).unwrap();
    assert_eq!(last.row.outputs.unwrap().get(), "2");
    assert_eq!(last.calls[0].as_ref().unwrap().feedback()[0].outcome, Outcome::Integer(3));
    assert_eq!(run.tag_columns(&["odd".into()]).unwrap()[0].rows, [0, 1, 0]);
}

#[test]
fn a_log_cut_at_any_byte_is_continued_without_loss() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path().into());
    for (file, cut) in (1..60).flat_map(|cut| [("results.log", cut), ("rows.log", cut)]) {
        let mut writer = start(&store);
        (0..4).for_each(|row| write_row(&mut writer, row));
        let scored_rows = if file == "rows.log" { 1 } else { 4 };
        (0..scored_rows).for_each(|row| write_call(&mut writer, row, Ok(row as i32)));
        let run_folder = writer.run().folder().to_owned();
        drop(writer);
        let log = std::fs::File::options().write(true).open(run_folder.join(file)).unwrap();
        log.set_len(log.metadata().unwrap().len() - cut).unwrap();

        let run = Run::open(&run_folder).unwrap();
        assert_eq!(run.manifest().status, Status::Interrupted);
        let mut writer = Writer::reopen(&run).unwrap();
        (writer.rows() as u32..4).for_each(|row| write_row(&mut writer, row));
        writer.end_rows().unwrap();
        (values(&run).len() as u32..4).for_each(|row| write_call(&mut writer, row, Ok(row as i32)));

        assert_eq!(values(&run), [0.0, 1.0, 2.0, 3.0]);
        let stored = std::fs::read(run.rows_path()).unwrap();
        assert_eq!(
            writer.run().manifest().dataset.digest,
            Some(format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&stored)))
        );
    }
}

#[test]
fn a_changed_byte_is_reported_not_scored() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = start(&Store::new(folder.path().into()));
    write_row(&mut writer, 0);
    write_call(&mut writer, 0, Ok(7));
    writer.update(|manifest| manifest.status = Status::Finished).unwrap();
    let path = writer.run().folder().join("results.log");
    let whole = std::fs::read(&path).unwrap();
    for at in 0..whole.len() {
        let mut changed = whole.clone();
        changed[at] ^= 1;
        std::fs::write(&path, changed).unwrap();
        assert!(matches!(writer.run().scores(), Err(Error::Damaged { .. })), "byte {at}");
    }
}

#[test]
fn a_run_has_one_writer() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path().into());
    let writer = start(&store);
    assert_eq!(store.find("latest").unwrap().manifest().status, Status::Running);
    assert!(matches!(Writer::reopen(writer.run()), Err(Error::InUse(_))));
}
