//! Records, four-vectors and combinations, against values that can be read off the table.

use cutflow_expr::{Compiler, Expr};

use crate::table::{Cell, Column, Table, shown};

fn table() -> Table {
    Table(vec![
        Column::parse("event", "i64", "1 2 3"),
        Column::parse("Jet_pt", "f32", "[50 20 40 35] [] [60]"),
        Column::parse("Jet_eta", "f32", "[0 1 2 -1] [] [0]"),
        Column::parse("Jet_phi", "f32", "[0 0 0 0] [] [1]"),
        Column::parse("Jet_mass", "f32", "[5 5 5 5] [] [5]"),
        Column::parse("Jet_tag", "i32", "[1 2 3 4] [] [5]"),
        Column::parse("Jet_hits", "i32", "[[1 2] [] [3] [4 5 6]] [] [[7]]"),
        Column::parse("Muon.pt", "f64", "[3 3] [9] []"),
        Column::parse("Muon.eta", "f64", "[0.25 2] [0] []"),
        Column::parse("Muon.phi", "f64", "[0 0] [0] []"),
        Column::parse("Muon.mass", "f64", "[4 4] [0] []"),
        Column::parse("Muon.charge", "i32", "[1 -1] [1] []"),
        Column::parse("Muon.hits", "i32", "[[8] [9 9]] [[]] []"),
        Column::parse("Electron_Px", "f64", "[3] [0 -9] []"),
        Column::parse("Electron_Py", "f64", "[4] [2 0] []"),
        Column::parse("Electron_Pz", "f64", "[12] [0 0] []"),
        Column::parse("Electron_E", "f64", "[85] [2 9] []"),
        Column::parse("Electron_charge", "i64", "[-1] [1 -1] []"),
        Column::parse("MET_pt", "f64", "10 20 30"),
        Column::parse("MET_phi", "f64", "0 0 1"),
        Column::parse("good", "bool", "[T F F T] [] [T]"),
    ])
}

#[test]
fn every_rule_for_a_list_holds_for_a_collection() {
    table().assert_values(&[
        ("Jet.pt", "[50 20 40 35] [] [60]"),
        ("len(Jet) + Muon.size()", "6 1 1"),
        ("Jet[Jet.pt > 30].tag", "[1 3 4] [] [5]"),
        ("jets: Jet[Jet.pt > 30]; jets[jets.eta < 1][-1].tag", "4 ? 5"),
        ("Jet[argmin(Jet.pt)].tag", "2 ? 5"),
        ("Jet[1:3].tag", "[2 3] [] []"),
        ("Jet[-2:].tag", "[3 4] [] [5]"),
        ("Jet[:len(Muon)].tag", "[1 2] [] []"),
        ("Jet[argsort(-Jet.pt)][:3].tag", "[1 3 4] [] [5]"),
        ("take(Jet, Muon.charge).tag", "[2 ?] [?] []"),
        ("len(Jet[good])", "2 0 1"),
        ("isnull(Jet[1])", "F T T"),
        ("ifnull(Jet[1], Muon[0]).pt", "20 9 ?"),
        ("where(len(Muon) > 0, Muon[0], Jet[0]).pt", "3 9 60"),
        ("indices(Jet)", "[0 1 2 3] [] [0]"),
    ]);
}

#[test]
fn the_count_of_a_split_branch_is_its_collection_where_a_list_is_wanted() {
    let columns = vec![
        Column::parse("Jet", "i32", "2 0"),
        Column::parse("Jet.PT", "f32", "[50 20] []"),
        Column::parse("Jet.Phi", "f32", "[0 0] []"),
    ];
    Table(columns).assert_values(&[
        ("Jet + Jet", "4 0"),
        ("Jet[Jet - 1].pt", "20 ?"),
        ("sum(Jet).pt", "70 0"),
        ("len(combinations(Jet, 2)) + len(Jet)", "3 0"),
    ]);
}

#[test]
fn a_definition_replaces_or_adds_a_member() {
    table().assert_values(&[
        ("Jet_pt: 2 * Jet_pt; Jet[0].px", "100 ? 64.83627670417677"),
        ("jets: Jet[good]; jets.pt: jets.pt + 1; jets[-1].pt", "36 ? 61"),
        ("l: concat(Muon, Electron); l.pt: 2 * l.pt; l[0].px", "6 18 ?"),
        ("Jet.weight: 2; Jet[good].weight", "[2 2] [] [2]"),
        ("Muon.jet: nearest(Muon, Jet); Muon[1].jet.tag", "3 ? ?"),
        ("Jet: Jet[good]; Jet.tag", "[1 4] [] [5]"),
        ("z: Muon[0]; z_pt: 7; z.pt", "3 9 ?"),
    ]);
}

#[test]
fn a_four_vector_has_every_coordinate() {
    table().assert_values(&[
        ("Electron.pt", "[5] [2 9] []"),
        ("Electron[0].p", "13 2 ?"),
        ("Electron[0].M()", "84 0 ?"),
        ("(Muon[0] + Electron[-1]).charge", "0 0 ?"),
        ("round(1000 * (Muon[0] + Electron[-1]).mass)", "88857 18000 ?"),
        ("round(1000 * Electron.eta)", "[1609] [0 0] []"),
        ("(MET + Muon[0]).pt", "13 29 ?"),
        ("sum(Electron).px", "3 -9 0"),
        ("(Electron[0] - p4(px=0, py=7, pz=0, E=6)).mass", "77.96794213008319 -3 ?"),
        ("p4(pt=3, eta=0, phi=0, mass=4).energy", "5 5 5"),
        ("p4(pt=5, eta=0, phi=0, mass=-4).energy", "3 3 3"),
        ("p4(pt=Jet.pt, eta=0, phi=0, energy=100, id=Jet.tag)[-1].id", "4 ? 5"),
        ("p4(px=0.1, py=0.2, pz=0.3, energy=hypot(0.1, 0.2, 0.3)).mass >= 0", "T T T"),
        ("delta_phi(MET, Jet[0])", "0 ? 0"),
        ("delta_r(Jet, Muon[1])", "[2 1 0 3] [] [?]"),
    ]);
}

#[test]
fn collections_are_joined_combined_and_searched() {
    let leptons = "l: concat(Muon, Electron); ";
    let pairs = format!("{leptons}all: combinations(l, 2); z: all[all.charge == 0][0]; ");
    table().assert_values(&[
        (&format!("{leptons}l.pt"), "[3 3 5] [9 2 9] []"),
        (&format!("{leptons}l.source"), "[0 0 1] [0 1 1] []"),
        ("concat(Jet_tag, MET_pt, Muon.charge)", "[1 2 3 4 10 1 -1] [20 1] [5 30]"),
        ("concat(good, Muon.charge > 0)", "[T F F T T F] [T] [T]"),
        ("c: combinations(Jet, 2); 10 * c.a.tag + c.b.tag", "[12 13 14 23 24 34] [] []"),
        ("c: combinations(Jet, 3); 100 * c.a.tag + 10 * c.b.tag + c.c.tag", "[123 124 134 234] [] []"),
        ("c: combinations(Muon, Jet[1:]); c.a.charge * c.b.tag", "[2 3 4 -2 -3 -4] [] []"),
        ("round(combinations(MET, Jet[:2]).pt[0])", "60 ? 90"),
        ("c: combinations(Jet, 2); c[argmax(c.pt)].b.tag", "3 ? ?"),
        ("c: combinations(combinations(Jet[:3], 2), 2); c.b.a.tag", "[1 2 2] [] []"),
        ("c: combinations(Jet, 3); c.mass == (c.a + c.b + c.c).mass", "[T T T T] [] []"),
        ("c: combinations(Jet[:2], Electron, Muon[0], Jet[2]); c.mass == (c.a + c.b + c.c + c.d).mass", "[T T] [] []"),
        ("combinations(Jet, Muon[0]).mass > 0", "[T T T T] [] [?]"),
        ("min_delta_r(Jet, Muon)", "[0.25 0.75 0 1.25] [] [inf]"),
        ("min_delta_r(Muon[0], Jet[1:])", "0.75 inf inf"),
        ("nearest(Jet, Muon).charge", "[1 1 -1 1] [] [?]"),
        ("nearest(Muon, Jet).delta_r", "[0.25 0] [?] []"),
        (&format!("{pairs}without(l, z).pt"), "[5] [2] []"),
        (&format!("{pairs}without(Electron, z).pt"), "[5] [2] []"),
        ("without(Muon, Muon[1]).eta", "[0.25] [0] []"),
        ("without(Jet, nearest(Muon, Jet)).tag", "[2 4] [] [5]"),
        ("without(Jet, Jet[0] + Jet[1], Jet[-1]).tag", "[3] [] []"),
        ("c: combinations(Jet, 2); without(c, c[0]).a.tag", "[3] [] []"),
    ]);
}

#[test]
fn lists_are_sorted_sliced_and_multiplied() {
    crate::lists::table().assert_values(&[
        ("argsort(-pt)", "[0 1] [] [1 2 0] [0]"),
        ("sort(concat(pt, jets, 1))", "[1 7 8 10 30] [1 9] [1 5 50 50] [1 NaN]"),
        ("prod(charge)", "-1 1 -1 1"),
        ("prod(pt)", "300 1 12500 NaN"),
        ("kind[1:]", "[e] [] [mu mu] []"),
        ("eta[:-1]", "[0] [] [-1 1] []"),
        ("eta[2:1]", "[] [] [] []"),
        ("concat(kind[:1], 'x')", "[mu x] [x] [e x] [e x]"),
    ]);
}

#[test]
fn lists_of_lists_are_indexed_from_outside_and_reduced_from_inside() {
    table().assert_values(&[
        ("len(Jet_hits)", "4 0 1"),
        ("lengths(Jet_hits)", "[2 0 1 3] [] [1]"),
        ("sum(Jet_hits)", "[3 0 3 15] [] [7]"),
        ("max(sum(Jet_hits * Jet_tag + event))", "63 ? 38"),
        ("Jet_hits[-1]", "[4 5 6] [] [7]"),
        ("Jet_hits[0][1]", "2 ? ?"),
        ("Jet_hits[:, 0]", "[1 ? 3 4] [] [7]"),
        ("Jet_hits[:, 1:]", "[[2] [] [] [5 6]] [] [[]]"),
        ("Jet_hits[:, argmax(Jet_hits)]", "[2 ? 3 6] [] [7]"),
        ("Jet_hits[Jet_hits % 2 == 0]", "[[2] [] [] [4 6]] [] [[]]"),
        ("Jet[good].hits", "[[1 2] [4 5 6]] [] [[7]]"),
        ("Jet[any(Jet.hits > 2)][0].hits", "[3] [] [7]"),
        ("flatten(Jet_hits)", "[1 2 3 4 5 6] [] [7]"),
        ("take(Jet, Jet_hits).pt", "[[20 40] [] [35] [? ? ?]] [] [[?]]"),
        ("concat(Muon, Jet[:1]).hits", "[[8] [9 9] [1 2]] [[]] [[7]]"),
        (
            "Jet_hits + Muon.pt",
            "lists that are combined must be equally long, but in one row `Muon.pt` has 2 item(s) and `Jet_hits` has 4",
        ),
    ]);
}

#[test]
fn only_the_members_that_are_used_are_read() {
    for (source, columns) in [
        ("Jet[0].eta", "Jet_eta"),
        ("Jet[Jet.tag > 1].eta", "Jet_eta Jet_tag"),
        ("unused: Muon.pt + missing; len(Jet)", "Jet_pt"),
        ("combinations(Jet, 2).pt", "Jet_phi Jet_pt"),
        ("min_delta_r(Jet, Muon)", "Jet_eta Jet_phi Muon.eta Muon.phi"),
        ("where(1 > 2, MET_phi, MET_pt)", "MET_pt"),
    ] {
        assert_eq!(table().reads(source), columns, "{source}");
    }
}

#[test]
fn a_branch_that_a_constant_rules_out_needs_no_columns() {
    table().assert_values(&[
        ("where('data' == 'data', 1, genWeight * sf(GenJet[0].pt))", "1 1 1"),
        ("is_data: true; where(is_data, Jet, GenJet).tag", "[1 2 3 4] [] [5]"),
        ("Jet_tag[where(false, Jet_pt > 30, true)]", "[1 2 3 4] [] [5]"),
        ("where(false, 1, genWeight)", "there is no column `genWeight`"),
    ]);
}

#[test]
fn a_record_gives_a_column_for_each_member() {
    let columns = |source: &str| {
        let names = ["Mu_pt", "Mu_eta", "Mu_phi", "Mu_mass", "Mu_id", "El_Px", "El_Py", "El_Pz", "El_E", "El_id"];
        let list = cutflow_expr::ExprType::list(cutflow_expr::ValueType::Float);
        let mut compiler = Compiler::of_table(names, |name| names.contains(&name).then(|| list.clone()));
        compiler.define("x", &Expr::parse(source).unwrap()).unwrap();
        compiler.flat_columns("x").unwrap().join(" ").replace("x.", "")
    };
    assert_eq!(columns("El[0]"), "Px Py Pz E id");
    assert_eq!(columns("concat(Mu, El)"), "pt eta phi mass id source");
    assert_eq!(columns("Mu[0] + El[0]"), "pt eta phi mass");
    assert_eq!(columns("nearest(El, Mu)"), "pt eta phi mass id delta_r");
    assert!(columns("combinations(Mu, El)[0]").starts_with("pt eta phi mass a.pt a.eta a.phi a.mass a.id b.Px"));
}

#[test]
fn mistakes_say_what_to_do() {
    table().assert_refusals(&[
        ("Jet > 1", "Pick a member, as in `Jet.pt`"),
        ("any(Jet.ptt > 1)", "Did you mean `Jet.pt`?"),
        ("Jet[0].tagg > 1", "Did you mean `Jet[0].tag`?"),
        ("MET.mass > 1", "Define what is missing"),
        ("MET[0].pt > 1", "`MET` is not a list"),
        ("any(MET[good].pt > 1)", "`MET` is not a list"),
        ("MET_pt[0].x > 1", "not a list"),
        ("Jet_pt[0].x > 1", "is no record"),
        ("any(Muon[good].pt > 1)", "`Muon.pt` has 2 item(s) and `good` has 4"),
        ("len(combinations(Jet_pt, 2)) > 1", "`Jet_pt` is no record"),
        ("len(combinations(Jet, 9)) > 1", "from 2 to 8"),
        ("len(combinations(Jet, len(Muon))) > 1", "from 2 to 8"),
        ("len(without(Jet, Muon)) > 1", "not known to be made of objects of `Jet`"),
        ("p4(1, 2, 3, 4).pt > 1", "by its name"),
        ("p4(pt=1, eta=2, pz=3, mass=4).pt > 1", "takes pt, eta and phi, or"),
        ("abs(MET_pt = 1)", "write `==`"),
        ("Jet_pt[::-1][0] > 1", "no step"),
        ("Jet_pt[:, 0] > 1", "not a list of lists"),
        ("Jet[0].Boost() > 1", "no method `Boost`"),
    ]);
}

/// Lists of `x` with these lengths, counting up through the table.
fn long_lists(lengths: impl Iterator<Item = usize>) -> Table {
    let mut next = 0..;
    let lists = Vec::from_iter(lengths.map(|length| Cell::List(next.by_ref().take(length).map(Cell::Int).collect())));
    let events = (0..lists.len() as i128).map(Cell::Int).collect();
    Table(vec![Column::new("event", "i64", events), Column::new("Hit_x", "i64", lists)])
}

#[test]
fn combinations_are_the_same_however_blocks_fall_and_have_a_limit() {
    let lengths = || (0..3000).map(|row| if row % 997 == 500 { 110 } else { row * 7 % 11 });
    let mut expected = Vec::new();
    let mut start = 0;
    for length in lengths() {
        let end = start + length as i128;
        let triples = (start..end).flat_map(|a| (a + 1..end).flat_map(move |b| (b + 1..end).map(move |c| a * b - c)));
        expected.push(Cell::Int(triples.sum()));
        start = end;
    }
    let found = long_lists(lengths()).evaluate("c: combinations(Hit, 3); sum(c.a.x * c.b.x - c.c.x)").unwrap();
    assert!(found == expected);

    let crowded = long_lists([3, 183, 3].into_iter());
    crowded.assert_refusals(&[("len(combinations(Hit, 3)) > 0", "has 1004731 combinations, and the limit is 1000000")]);
    crowded.assert_values(&[("len(combinations(Hit[:182], 3))", "1 988260 1")]);
}

#[test]
fn random_numbers_follow_from_the_event_the_seed_and_the_position() {
    let table = long_lists((0..20_000).map(|_| 2));
    let mean = |source: &str| {
        let draws = table.evaluate(source).unwrap();
        draws.iter().map(|cell| if let Cell::Float(value) = cell { *value } else { f64::NAN }).sum::<f64>() / 20_000.0
    };
    for (source, expected, deviation) in [
        ("random_uniform(1)", 0.5, 0.29),
        ("random_normal(1)**2", 1.0, 1.42),
        ("random_normal(1) * random_normal(2)", 0.0, 1.0),
        ("random_normal(1) * (random_uniform(1) - 0.5)", 0.0, 0.29),
        ("prod(random_normal('smear', Hit))", 0.0, 1.0),
    ] {
        assert!((mean(source) - expected).abs() < 4.0 * deviation / 20_000f64.sqrt(), "{source}");
    }
    let alone = Table(vec![Column::parse("event", "f64", "19999")]).evaluate("random_normal(1)").unwrap();
    assert_eq!(shown(&alone), shown(&table.evaluate("random_normal(1)").unwrap()[19_999..]));
}

#[test]
fn a_long_chain_of_definitions_compiles() {
    let chain: String = (0..3000).map(|step| format!("x{}: x{step} + 1; ", step + 1)).collect();
    table().assert_values(&[(&format!("x0: event; {chain}x3000"), "3001 3002 3003")]);
}
