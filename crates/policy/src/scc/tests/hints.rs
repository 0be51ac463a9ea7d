use super::*;

/// Does what each half of the hint says, from its text alone, and requires the pod to be admitted then.
///
/// Returns false if the hint is too vague to follow.
pub(super) fn follow(cluster: &Cluster, pod: &Value, hint: &str) -> bool {
    assert!(hint.len() < 400 && !hint.contains('\n'), "{hint}");
    hint.split("; or ").all(|advice| {
        let outcome = if let Some((_, command)) = advice.split_once("add-scc-to-user ") {
            cluster.granting(command.split(' ').next().unwrap()).create(pod)
        } else if let Some(start) = advice.strip_suffix(" and the other fields refused above") {
            let pod = edited(pod, start);
            return cluster.create(&pod).err().is_none_or(|refusal| follow(cluster, &pod, &refusal.hint.unwrap()));
        } else if advice.starts_with("remove ") || advice.starts_with("set ") {
            cluster.create(&edited(pod, advice))
        } else {
            return false;
        };
        assert_eq!(outcome.err(), None, "after `{advice}` on {pod}");
        true
    })
}

fn edited(pod: &Value, advice: &str) -> Value {
    let mut pod = pod.clone();
    for step in advice.split(" and ") {
        match step.split_once(' ').unwrap() {
            ("remove", paths) => paths.split(", ").for_each(|path| set(&mut pod, path, Value::Null)),
            (_, setting) => set(&mut pod, setting.strip_suffix(" to false").unwrap(), json!(false)),
        }
    }
    if pod["spec"]["automountServiceAccountToken"] == false {
        let volumes = pod["spec"]["volumes"].as_array_mut().into_iter();
        volumes.for_each(|volumes| volumes.retain(|volume| *volume != token_volume()));
    }
    remove_nulls(&mut pod);
    pod
}

/// Sets a path such as `a.b[0].c[key]`. In a list, a key that is no index stands for the items equal to it.
fn set(value: &mut Value, path: &str, new: Value) {
    let path = path.trim_start_matches('.');
    let (key, rest) = match path.strip_prefix('[') {
        Some(path) => path.split_once(']').unwrap(),
        None if path.is_empty() => return *value = new,
        None => path.split_at(path.find(['.', '[']).unwrap_or(path.len())),
    };
    match (value, key.parse::<usize>()) {
        (Value::Array(items), Ok(index)) => set(&mut items[index], rest, new),
        (Value::Array(items), _) => items.retain(|item| item != key),
        (value, _) => set(&mut value[key], rest, new),
    }
}

fn remove_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(remove_nulls);
        }
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(remove_nulls);
        }
        _ => {}
    }
}

#[test]
fn a_hint_names_the_field_and_the_least_scc_rather_than_the_first() {
    let refusal = Cluster::new().create(&pod_with(json!({"runAsUser": 999}))).unwrap_err();
    let hint = "remove spec.containers[0].securityContext.runAsUser; \
                or have an admin run `oc adm policy add-scc-to-user nonroot-v2 -z web -n shop`";
    assert_eq!(refusal.to_string(), format!("{}; hint: {hint}", refusal.message));
    let admitters = ["anyuid", "nonroot-v2", "nonroot", "hostmount-anyuid", "hostmount-anyuid-v2", "privileged"];
    assert_eq!(refusal.unusable_admitters, admitters);
}

#[test]
fn a_hint_takes_the_usable_scc_that_needs_the_fewest_changes() {
    let pod = with_spec(json!({"securityContext": {"runAsUser": 1001, "fsGroup": 1001}}));
    let hint = Cluster::new().create(&pod).unwrap_err().hint.unwrap();
    assert!(hint.starts_with("set spec.hostUsers to false; or "), "{hint}");
}

#[test]
fn a_long_list_of_fields_gives_way_to_the_grant() {
    let containers: Vec<_> = (0..9).map(|n| container(&format!("c{n}"), json!({"privileged": true}))).collect();
    let hint = Cluster::new().create(&with_spec(json!({"containers": containers}))).unwrap_err().hint.unwrap();
    assert_eq!(hint, "have an admin run `oc adm policy add-scc-to-user privileged -z web -n shop`");
}
