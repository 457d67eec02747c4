//! Files of labels, sequences and measurements.

use super::*;

const ANSWERS: &str = "very good,f,2\nbad,m,1\nvery good,m,2\nfair,f,NA\nbad,f,10\nfair,m,1\n";

/// Each row's labels, joined by bars.
fn labels(data: &Dataset) -> Vec<String> {
    let states = data.schema.states.as_ref().unwrap().labels();
    let label = |(cell, states): (Option<f32>, &Vec<String>)| {
        cell.map_or("NA".into(), |state| states[state as usize].clone())
    };
    data.cells().map(|row| Vec::from_iter(row.zip(states).map(label)).join("|")).collect()
}

fn letters(loaded: Result<Loaded>) -> Vec<String> {
    labels(&loaded.unwrap().data)
        .iter()
        .map(|row| row.replace("NA", "_").replace('|', ""))
        .collect()
}

#[test]
fn a_table_of_labels_is_the_same_data_however_it_was_saved() {
    let (named, expected) = (format!("rating,sex,floor\n{ANSWERS}"), ANSWERS.replace(',', "|"));
    let numbered = |start: &str| {
        String::from_iter(
            ANSWERS.lines().enumerate().map(|(row, line)| format!("{start}{row},{line}\n")),
        )
    };
    for (text, has_names) in [
        (ANSWERS.into(), false),
        (ANSWERS.replace(',', "\t").replace(",2\n", ",2.0\n"), false),
        (ANSWERS.replace("fair,m", "FAIR,m"), false),
        (named.clone(), true),
        (named.replace(',', ";").replace('\n', ";\r\n"), true),
        (format!("Survey, wave 2\n\n{}", named.replace("very good", "\"very good\"")), true),
        (format!(",rating,sex,floor\n{}", numbered("")), true),
        (format!("who,rating,sex,floor\n{}", numbered("person ")), true),
    ] {
        let data = read_as(&text, Units::Categorical)
            .unwrap_or_else(|error| panic!("{error} in\n{text}"))
            .data;
        assert_eq!(labels(&data), Vec::from_iter(expected.lines()), "{text}");
        assert_eq!(
            data.schema.some_names().as_deref(),
            has_names.then_some("rating, sex, floor"),
            "{text}"
        );
        assert_eq!(data.schema.states.unwrap().labels()[2], ["1", "2", "10"]);
    }
}

#[test]
fn units_are_picked_only_where_the_data_leaves_no_doubt() {
    let rows = |row: &dyn Fn(usize) -> String| {
        String::from_iter((0..40).map(|index| row(index * 7 % 40) + "\n"))
    };
    let units = |text: String| read(text).unwrap().data.units();
    assert_eq!(
        units(rows(&|n| format!("{},{}", ["Aa", "aa", "AA"][n % 3], ["red", "blue"][n % 2]))),
        Units::Categorical
    );
    assert_eq!(units(format!("x,y\n{}", rows(&|n| format!("{n}.5,{}", 900 * n)))), Units::Gaussian);
    assert_eq!(units(rows(&|n| format!("{n}.5,7"))), Units::Gaussian);
    assert_eq!(
        units(rows(&|n| format!("{},{},{}", ["a", "b"][n % 2], ["c", "d"][n / 20], n % 2))),
        Units::Categorical
    );
    // Text to the left labels the rows, unless it is most of the table.
    let survey = |questions: usize, rest: &dyn Fn(usize) -> String| {
        rows(&|n| ["agree,", "unsure,", "disagree,"][n % 3].repeat(questions) + &rest(n))
    };
    let answers = |n: usize| ["yes,no", "no,no", "no,yes"][n / 15].into();
    assert_eq!(read(survey(6, &answers)).unwrap().data.columns(), 8);
    assert_eq!(units(survey(2, &answers)), Units::Binary);
    assert_refused(read(survey(6, &|n| format!("{n}.5"))), "first 6 columns would be row labels");
    for doubtful in
        [rows(&|n| format!("{},{}", n % 3, n % 5)), rows(&|n| format!("{n}.5,{}", n % 2))]
    {
        assert_refused(
            read(&doubtful),
            "--units categorical or as measurements with --units gaussian",
        );
    }
    assert_refused(
        read(rows(&|n| format!("{n}.5,{}", ["red", "blue"][n % 2]))),
        "--units categorical",
    );
    assert_refused(
        read_as(String::from_iter((0..300).map(|n| format!("1,{n}\n"))), Units::Categorical),
        "row 257, column 2",
    );
}

/// Rows that are alike but for their number, below a header.
fn rows_below(header: &str, row: impl Fn(usize) -> String) -> String {
    String::from_iter([header.into()].into_iter().chain((0..40).map(|n| row(n * 7 % 40) + "\n")))
}

#[test]
fn text_beside_numbers_does_not_hide_the_separator() {
    let bmi = |n: usize| if n == 9 { String::new() } else { format!("{},5", 20 + n) };
    let patients = |header| rows_below(header, |n| format!("p{n};Bonn;Mild;{}", bmi(n)));
    let dated = rows_below("", |n| format!("{n} May 2020 12:00,{}.5", 20 + n));
    let plots = rows_below("field plot\tyield\n", |n| format!("Plot {n}\t{}.5", 20 + n));
    let titled =
        rows_below("The whole trial\nname, a, b\n", |n| format!("p{n}, {}.5, 0.25", 20 + n));
    let spaced = rows_below("", |n| format!("p{n} {},5 1,5 2,5", 20 + n));
    let [named, bare] = ["who;site;pain;bmi\n", ""].map(patients);
    for (text, columns) in [(named, 1), (bare, 1), (dated, 1), (plots, 1), (titled, 2), (spaced, 3)]
    {
        let data = read_as(&text, Units::Gaussian).unwrap().data;
        let second = data.cells().nth(1).unwrap().next().unwrap();
        assert_eq!((data.rows(), data.columns(), second), (40, columns, Some(27.5)), "{text}");
    }
}

#[test]
fn the_chosen_columns_decide_the_units() {
    let note = |n: usize| if n.is_multiple_of(4) { format!("note {n}") } else { String::new() };
    let text = rows_below("visit,colour,pet,mass,comment\n", |n| {
        format!(
            "2024-03-{n},{},{},{n}.5,{}",
            ["red", "blue"][n % 2],
            ["cat", "dog"][n / 20],
            note(n)
        )
    });
    for keys in
        [toml::toml! { columns = ["2-3"] }, toml::toml! { skip_columns = ["mass", "comment"] }]
    {
        let data = read_with(&text, &options(keys), None).unwrap().data;
        assert_eq!(labels(&data)[..2], ["red|cat", "blue|cat"]);
    }
}

#[test]
fn numbers_that_identify_rows_are_no_measurements() {
    let columns = |name: &str, row: fn(usize) -> String| {
        read_as(rows_below(&format!("{name},x\n"), row), Units::Gaussian).unwrap().data.columns()
    };
    let distinct = |n| format!("{},{n}.5", 30_000 + 31 * n);
    for name in ["PatientID", "patient_id", "PatNr", "MRN", "Subject number", "Case No.", "SEQN"] {
        assert_eq!(columns(name, distinct), 1, "{name}");
    }
    for name in ["acid", "population", "cell number", "sample size", "no", "cost_per_patient"] {
        assert_eq!(columns(name, distinct), 2, "{name}");
    }
    assert_eq!(columns("sample", |n| format!("{n}.25,{n}.5")), 2);
}

#[test]
fn a_word_for_missing_can_be_a_label_which_a_model_keeps() {
    let text = "land,pet,void\nNA,cat,\nDE,,\nNA,dog,\n,cat,\nDE,dog,\n";
    let keys = options(toml::toml! { as_label = ["NA"] });
    assert_eq!(read(text).unwrap().data.missing_cells(), 9);
    let model = read_with(text, &keys, None).unwrap().data;
    assert_eq!(model.missing_cells(), 7);
    let later =
        read_with("land,pet,void\nNA,?,\n", &Reading::default(), Some(&model)).unwrap().data;
    assert_eq!(Vec::from_iter(later.cells().flatten()), [Some(1.0), None, None]);

    let folder = tempfile::tempdir().unwrap();
    model.save(folder.path().join("again.csv"), model.units()).unwrap();
    let again = keys.read(folder.path().join("again.csv")).unwrap().data;
    assert!(again.cells().flatten().eq(model.cells().flatten()));
}

#[test]
fn numbers_are_the_same_however_a_spreadsheet_shows_them() {
    let read = |text: &str, keys| {
        let like = Dataset::from_measurements(vec![0.0; 2], 2).unwrap();
        read_with(text, &options(keys), Some(&like))
    };
    let cells =
        |loaded: Result<Loaded>| Vec::from_iter(loaded.unwrap().data.cells().flatten().flatten());
    let [guess, point, comma] =
        [toml::Table::new(), toml::toml! { decimal = "point" }, toml::toml! { decimal = "comma" }];
    for (text, keys) in [
        ("a,b\n\"1,311\",0.5\n612,-0.125\n\"-2,000,000\",1.250\n", &guess),
        ("a\tb\n$1,311.00\t50%\n$612.00\t-12.5%\n-$2,000,000.00\t125%\n", &guess),
        ("a;b\n1\u{a0}311,00 €;50 %\n612,00 €;-12,5 %\n-2\u{a0}000\u{a0}000,00 €;125 %\n", &guess),
        ("a;b\n1'311;0.5\n612;-0.125\n-2'000'000;1.250\n", &guess),
        ("a;b\n1.311;0,5\n612;−0,125\n-2.000.000;1,250\n", &comma),
        ("a b\n1,311 0.5\n612 -0.125\n-2,000,000 1.250\n", &point),
    ] {
        assert_eq!(
            cells(read(text, keys.clone())),
            [1311.0, 0.5, 612.0, -0.125, -2e6, 1.25],
            "{text}"
        );
    }
    assert_eq!(cells(read("a;b\n1,311;2\n", guess.clone())), [1.311, 2.0]);
    // A column that is left out says nothing about the others.
    let skip = toml::toml! { skip_columns = ["c"] };
    assert_eq!(cells(read("a,b,c\n1.311,2,\"1,2\"\n", skip)), [1.311, 2.0]);
    for doubtful in ["a,b\n\"1,311\",2\n", "a;b\n2;2.132\n", "a;b\n0.5;6,096\n", "a;b\n7;$2,020\n"]
    {
        assert_refused(read(doubtful, guess.clone()), "--decimal point or comma");
    }
    assert_refused(read("a,b\n1,2\n1,3\n4,1.5.2024\n1,1\n", guess), "not a number");
    let answers = read_as("0,5;50%\n1,0;100%\n", Units::Categorical).unwrap().data;
    assert_eq!(labels(&answers), ["0.5|50%", "1|100%"]);
}

#[test]
fn a_column_that_varies_past_the_digits_of_a_float_is_refused() {
    let times = |step: usize| {
        let line = |n: usize| format!("0.{n},{}\n", 1_700_000_000 + step * n * n);
        read_as(String::from_iter((0..10).map(line)), Units::Gaussian)
    };
    assert_refused(times(10), "column 2 varies only in the last");
    times(1000).unwrap();
}

#[test]
fn names_are_found_above_a_row_of_units_or_an_empty_column() {
    for text in ["x,y,z\n-,-,$\n1.5,2,3\n4,5.5,6\n", "x,y,z\n1.5,,3\n"] {
        let data = read_as(text, Units::Gaussian).unwrap().data;
        assert_eq!(data.schema().names.as_deref().unwrap(), ["x", "y", "z"]);
    }
}

#[test]
fn genotypes_keep_their_case_and_their_first_row() {
    assert_eq!(
        labels(&read_as("Aa,x\naa,x\nAA,z\nAa,z\n", Units::Categorical).unwrap().data),
        ["Aa|x", "aa|x", "AA|z", "Aa|z"]
    );
    assert_eq!(read_as("0,1,2\n0,0,2\n2,1,1\n1,1,0\n", Units::Categorical).unwrap().data.rows(), 4);
}

#[test]
fn a_later_file_takes_the_models_states() {
    let model = Dataset::from_labels(&["red", "x", "blue", "z", "green", "z"], 2).unwrap();
    let read = |text| read_with(text, &Reading::default(), Some(&model));
    assert_eq!(
        read("RED,z\n").unwrap().data.cells().flatten().collect::<Vec<_>>(),
        [Some(2.0), Some(1.0)]
    );
    assert_refused(read("red,z\npink,x\n"), "row 2, column 1 holds \"pink\"");
}

#[test]
fn declared_states_may_first_appear_in_a_later_file() {
    let keys = options(toml::toml! { states = ["0.0", " 1", "2", ""] });
    let model = read_with("a,b\n0,1\n1,3\n", &keys, None).unwrap().data;
    assert_eq!(model.schema.states.as_ref().unwrap().labels()[1], ["0", "1", "2", "3"]);
    let later = read_with("a,b\n2,0\n", &Reading::default(), Some(&model)).unwrap().data;
    assert_eq!((model.width(), labels(&later)), (7, vec!["2|0".into()]));
}

#[test]
fn an_alignment_is_read_as_the_field_writes_it() {
    for text in [
        ">a\nMKV-L\n>b\nMRVWL\n",
        "\u{feff}; a note\n\n>a first\r\nMK\r\nV-L \r\n\r\n>b\r\nMRV\r\nWL*\r\n",
        ">a\nmkv-l\n>b\nmrvwl",
        ">a\nMkV.L\n>b\nMRVWL\n",
        ">a\nMKag.V-L\n>b\nMR..cVWL\n",
        ">ss_pred\nCCHHE\n>a\nMKagV-L\n>b\nMRVWLk\n",
    ] {
        assert_eq!(letters(read(text)), ["MKV-L", "MRVWL"], "{text}");
    }
    assert_eq!(letters(read(gzip(">a\nMXB\n>b\nWZE\n"))), ["M__", "W_E"]);
    assert_eq!(letters(read(">a\nACGUN-\n>b\nUUGTCA\n")), ["ACGU_-", "UUGUCA"]);
    assert!(read(">a\nacgt\n").unwrap().summary.contains("DNA in 5 states"));
    assert_refused(read(">a\nMKV\n>b\nMK\n"), "\"b\" on line 3 has 2 sites");
    assert_refused(read(">a\nMKV\n>b\nM1K\n"), "line 4 has \"1\"");
    assert_refused(read_as(">a\nMKV\n", Units::Spin), "need --units categorical");
}

#[test]
fn near_copies_share_one_weight() {
    let text = ">a\nMKVLW\n>b\nMKVLF\n>c\nMKVEY\n>d\nMKVLW\n";
    let weights = |reweight| {
        read_with(text, &Reading { reweight: Some(reweight), ..Reading::default() }, None)
            .unwrap()
            .data
            .weights
            .unwrap()
    };
    assert_eq!(weights(0.8), [1.0 / 3.0, 1.0 / 3.0, 1.0, 1.0 / 3.0]);
    assert_eq!(weights(0.81), [0.5, 1.0, 1.0, 0.5]);
}

proptest! {
    #![proptest_config(cases(1500))]

    #[test]
    fn any_text_is_refused_or_read_whole_for_any_units(pieces in vec(0..20usize, 0..40), units in 0..3usize) {
        let words = [">", ">a\n", "AC", "ac", "-", ".", "*", "red", "Red", "1", "2.5", "NA", ",", ",", ";", " ", "\n", "\n", "\n", "\""];
        let text = String::from_iter(pieces.iter().map(|&piece| words[piece]));
        let like = Dataset::from_labels(&["red", "1", "AC", "red"], 2).unwrap();
        let outcomes = [read(&text), match units {
            0 => read_as(&text, Units::Categorical),
            1 => read_as(&text, Units::Gaussian),
            _ => read_with(&text, &Reading::default(), Some(&like)),
        }];
        for Loaded { data, .. } in outcomes.into_iter().flatten() {
            prop_assert!(data.rows() > 0 && data.cells().flatten().count() == data.rows() * data.columns());
        }
    }
}

#[test]
fn totals_below_a_table_are_no_data_but_rows_of_such_a_name_within_it_are() {
    let read = |labels: &[&str]| {
        let rows = labels.iter().zip(1..).map(|(label, n)| format!("{label},{n}.5,{}.25\n", n * n));
        let text = format!("name,length,mass\n{}", String::from_iter(rows));
        read_as(text, Units::Gaussian).unwrap()
    };
    let closed = read(&["a", "b", "c", "d", "e", "Total:", "MEAN"]);
    assert_eq!(closed.data.matrix.values(), read(&["a", "b", "c", "d", "e"]).data.matrix.values());
    assert!(closed.summary.ends_with("labels, 2 summary rows"), "{}", closed.summary);
    assert_eq!(read(&["a", "b", "c", "d", "Mean", "SD", "Max"]).data.rows(), 4);
    for labels in [
        ["a", "sum", "mean", "b", "c", "d"],
        ["a", "b", "c", "d", "average", "average"],
        ["Ann", "Bo", "Eve", "Jo", "Max", "Min"],
        ["NY", "OH", "PA", "RI", "SC", "SD"],
    ] {
        let whole = read(&["u", "v", "w", "x", "y", "z"]);
        assert_eq!(read(&labels).data.matrix.values(), whole.data.matrix.values());
    }
}
