//! Users' own files, from the command line to what it writes.

use std::fs::File;

use crate::workspace::Workspace;

const SURVEY: &str = "who,=1+1,<script>,c\n@ann,1,-1,1\nbob,-1,-1,1\ncy,1,1,-1\ndee,-1,1,1\n";
const QUICK: &str = "--hidden 3 --epochs 20";

#[test]
fn a_table_trains_to_the_same_weights_in_any_coding_and_from_standard_input() {
    let workspace = Workspace::new();
    workspace.write("survey.csv", SURVEY);
    workspace.write("bare.txt", "Title\r\nTRUE;false;TRUE;\r\nfalse;false;TRUE;\r\n\r\nTRUE;TRUE;false;\r\nfalse;TRUE;TRUE;\r\n");
    let [_, messages] = workspace.run(&format!("train --data survey.csv {QUICK}"));
    assert!(
        messages
            .contains("survey.csv: 4 rows of 3 columns, coded -1/1; set aside column 1 (\"who\")"),
        "{messages}"
    );
    let piped = workspace
        .command(&format!("train --data - {QUICK}"))
        .stdin(File::open(workspace.path("bare.txt")).unwrap())
        .output()
        .unwrap();
    assert!(piped.status.success());
    assert_eq!(workspace.weights("checkpoints/survey"), workspace.weights("checkpoints/stdin"));
    workspace.run("sample checkpoints/stdin --count 1 --clamp 1-2=1,3=0 --out one.csv");
    assert_eq!(workspace.text("one.csv"), "true,true,false\n");
}

#[test]
fn names_and_coding_follow_the_model_and_stay_text() {
    let workspace = Workspace::new();
    workspace.write("survey.csv", SURVEY);
    workspace.write("later.csv", "c,<script>,=1+1\n1,0,0\n0,,1\n");
    workspace.write("wrong.csv", "c,script,=1+1\n1,0,0\n");
    workspace.run(&format!("train --data survey.csv {QUICK} --out run"));
    workspace.run("export run --out model.safetensors");
    for model in ["run", "model.safetensors"] {
        workspace.run(&format!(
            "sample {model} --count 1 --clamp '=1+1=0,<script>=1,c=0' --out one.csv"
        ));
        assert_eq!(workspace.text("one.csv"), "'=1+1,<script>,c\n-1,1,-1\n");
        workspace.run(&format!("impute {model} --data later.csv --draw --out filled.csv"));
        assert!(workspace.text("filled.csv").starts_with("'=1+1,<script>,c\n0,0,1\n1,"));
        workspace.refuses(&format!("eval {model} --data wrong.csv"), "no column \"<script>\"");
        assert!(workspace.run(&format!("info {model}"))[0].contains("=1+1, <script>, c"));
        workspace.run(&format!("eval {model} --data one.csv"));
    }
    workspace.refuses("train --out run --resume --data wrong.csv", "no column \"<script>\"");
    workspace.run("eval run --out scores.csv");
    assert!(workspace.text("scores.csv").lines().nth(1).unwrap().starts_with("1,'@ann,"));
    let [description, _] = workspace.run("data survey.csv --out copy.csv");
    assert!(
        description.contains("4, of which 4 are distinct") && description.contains("0.5833"),
        "{description}"
    );
    assert_eq!(workspace.text("copy.csv"), SURVEY.replace(['='], "'=").replace('@', "'@"));
}

#[test]
fn a_later_id_labels_the_rows_unless_it_holds_values() {
    let workspace = Workspace::new();
    let copied = |table: &str| {
        workspace.write("table.csv", table);
        workspace.run("data table.csv --out copy.csv");
        workspace.text("copy.csv")
    };
    for [a, b, c, d] in [["p", "q", "r", "s"], ["71", "5", "18", "6"]] {
        let table = format!("x,y,Id\n0,1,{a}\n1,1,{b}\n0,0,{c}\n1,0,{d}\n");
        assert_eq!(copied(&table), format!("Id,x,y\n{a},0,1\n{b},1,1\n{c},0,0\n{d},1,0\n"));
    }
    for name in ["patient_id", "PatientID"] {
        workspace.write("table.csv", format!("{name},x\n7,0.5\n19,2.5\n8,1.5\n40,3.5\n"));
        assert!(workspace.run("data table.csv --units gaussian")[0].contains("4 rows of 1 column"));
    }
    let states = "HI,ID,IL\n0,1,1\n1,1,0\n0,0,1\n1,0,0\n";
    assert_eq!(copied(states), states);
}

#[test]
fn test_data_has_weights_if_it_has_their_column() {
    let workspace = Workspace::new();
    workspace.write("counts.csv", "0,1,1,5\n1,1,0,1\n0,0,1,2\n");
    workspace.write("weighted.csv", "0,1,1,3\n1,0,0,1\n");
    workspace.write("repeated.csv", "0,1,1\n0,1,1\n0,1,1\n1,0,0\n");
    let [weighted, repeated] = ["weighted", "repeated"].map(|test| {
        workspace.run(&format!(
            "train counts.csv --weights 4 --test-data {test}.csv {QUICK} --lr 0.1 --out {test}"
        ));
        workspace.evaluation(test)["log_likelihood"].as_f64().unwrap()
    });
    assert!((weighted - repeated).abs() < 1e-6, "{weighted} and {repeated}");
}

#[test]
fn a_column_of_weights_is_found_in_test_data_by_its_name() {
    let workspace = Workspace::new();
    workspace.write("counts.csv", "a,b,c,count\n0,1,1,5\n1,1,0,1\n0,0,1,2\n");
    workspace.write("moved.csv", "count,a,b,c\n2,0,1,1\n1,1,0,0\n");
    workspace.write("other.csv", "a,b,c,class\n0,1,1,1\n0,1,1,1\n1,0,0,9\n");
    let [moved, other] = ["moved", "other"].map(|test| {
        workspace.run(&format!(
            "train counts.csv --weights 4 --test-data {test}.csv {QUICK} --lr 0.1 --out {test}"
        ));
        workspace.evaluation(test)["log_likelihood"].as_f64().unwrap()
    });
    assert!((moved - other).abs() < 1e-6, "{moved} and {other}");
}

#[test]
fn activations_of_labelled_rows_have_a_header_and_can_be_trained_on() {
    let workspace = Workspace::new();
    workspace.write("table.csv", "id,a,b\n1,0,1\n8,1,1\n15,0,0\n22,1,0\n");
    workspace.run(&format!("train table.csv {QUICK} --out run"));
    workspace.run("transform run --data table.csv --out hidden.csv");
    assert!(workspace.text("hidden.csv").starts_with("id,h1,h2,h3\n1,0."));
    assert!(workspace.run(&format!("train hidden.csv {QUICK}"))[1].contains("4 rows of 3 columns"));
}

#[test]
fn known_measurements_keep_their_digits_when_others_are_filled() {
    let workspace = Workspace::new();
    let known = "x,y\n51.50068133,0.4382167331214715\n48.856613,123456789.25\n40.712776,";
    workspace.write("table.csv", format!("{known}\n"));
    workspace.run(&format!("train table.csv --units gaussian {QUICK} --out run"));
    workspace.run("impute run --data table.csv --out filled.csv");
    let filled = workspace.text("filled.csv");
    assert!(filled.strip_prefix(known).unwrap().trim().parse::<f32>().unwrap() > 1.0, "{filled}");
}

#[test]
fn completions_know_the_commands() {
    assert!(Workspace::new().run("completions bash")[0].contains("--skip-columns"));
}
