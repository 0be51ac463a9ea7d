//! The directory misses no quota, and offers few others.

use super::*;

fn selecting(name: &str, selector: Value) -> Quota {
    Quota::new(name.into(), 1, from_value(json!({"selector": selector, "quota": {}})).unwrap(), Ledger::default())
}

fn namespace(labels: Value, annotations: Value) -> Namespace {
    Namespace { name: "a".into(), labels: from_value(labels).unwrap(), annotations: from_value(annotations).unwrap() }
}

#[test]
fn every_quota_that_selects_a_namespace_is_a_candidate() {
    let expression = |operator: &str, values: Value| json!([{"key": "k", "operator": operator, "values": values}]);
    let expressions = [
        json!([]),
        expression("In", json!(["x", "y"])),
        expression("NotIn", json!(["x"])),
        expression("Exists", Value::Null),
        expression("DoesNotExist", Value::Null),
    ];
    let maps = [json!({}), json!({"k": "x"}), json!({"k": "y", "l": "\"é\n"})];
    let pairs = || maps.iter().flat_map(|first| maps.iter().map(move |second| (first, second)));
    let (mut directory, mut quotas) = (Directory::default(), Vec::new());
    for (expressions, (labels, annotations)) in expressions.iter().flat_map(|it| pairs().map(move |pair| (it, pair))) {
        let selector =
            json!({"labels": {"matchLabels": labels, "matchExpressions": expressions}, "annotations": annotations});
        quotas.push(selecting(&selector.to_string(), selector));
    }
    quotas.iter().for_each(|quota| directory.insert(quota));
    for namespace in pairs()
        .filter(|(a, b)| a == b)
        .chain([(&maps[1], &maps[0]), (&maps[0], &maps[2])])
        .map(|(labels, annotations)| namespace(labels.clone(), annotations.clone()))
    {
        let candidates = directory.candidates("a", Some(&namespace));
        let selecting = BTreeSet::from_iter(quotas.iter().filter(|it| it.selects(&namespace)).map(|it| &*it.name));
        let packed = crate::namespace::Packed::from(&namespace);
        let passing =
            BTreeSet::from_iter(quotas.iter().filter(|it| packed.may_have(&it.required_pairs())).map(|it| &*it.name));
        assert!(packed.unpack() == namespace && selecting.is_subset(&passing) && passing.len() < quotas.len());
        let mut roll = crate::quota::Roll::default();
        roll.insert(&namespace);
        assert!(
            quotas.iter().filter(|it| it.selects(&namespace)).all(|it| roll.candidates(it).contains(&*namespace.name))
        );
        assert!(!selecting.is_empty() && selecting.is_subset(&candidates), "{namespace:?}");
    }
}

#[test]
fn a_packed_namespace_is_passed_over_unless_it_has_one_of_an_expressions_values() {
    let expression = json!({"key": "team", "operator": "In", "values": ["a", "b"]});
    let pairs = selecting("q", json!({"labels": {"matchExpressions": [expression]}})).required_pairs();
    let packed = |team: &str| crate::namespace::Packed::from(&namespace(json!({"team": team}), json!({})));
    assert_eq!(["a", "b", "ab"].map(|team| packed(team).may_have(&pairs)), [true, true, false]);
}

#[test]
fn a_label_that_all_namespaces_share_does_not_bring_them_all() {
    let mut roll = crate::quota::Roll::default();
    for index in 0..500 {
        let labels = json!({"env": "live", "team": (index / 20).to_string()});
        roll.insert(&crate::namespace::Namespace { name: index.to_string(), ..namespace(labels, json!({})) });
    }
    let found = |labels| roll.candidates(&selecting("q", json!({"labels": labels}))).len();
    assert_eq!(found(json!({"matchLabels": {"env": "live", "team": "3"}})), 20);
    assert_eq!(found(json!({"matchExpressions": [{"key": "team", "operator": "Exists"}]})), 500);
}

#[test]
fn a_label_that_all_share_does_not_bring_them_all_and_a_counted_namespace_is_found_until_it_is_not() {
    let mut directory = Directory::default();
    let of_team = |team: usize| {
        selecting(&team.to_string(), json!({"labels": {"matchLabels": {"env": "live", "team": team.to_string()}}}))
    };
    (0..100).for_each(|team| directory.insert(&of_team(team)));
    let member = namespace(json!({"env": "live", "team": "7"}), json!({}));
    assert_eq!(directory.candidates("a", Some(&member)), ["0", "7"].into());

    let mut counted = of_team(7);
    counted.ledger.namespaces.insert("gone".into(), Usage::default());
    directory.insert(&counted);
    assert_eq!(directory.candidates("gone", None), ["7"].into());
    directory.insert(&of_team(7));
    directory.remove("0");
    assert_eq!(
        (directory.candidates("gone", None), directory.candidates("a", Some(&member))),
        ([].into(), ["7"].into())
    );
}
