# What depgate's /validate does for entries of the form KIND/NAME and KIND/NAMESPACE/NAME, for two kinds.
package system

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": response,
}

response := {"uid": input.request.uid, "allowed": true} if {
	count(unmet) == 0
} else := {
	"uid": input.request.uid,
	"allowed": false,
	"status": {"code": 429, "message": concat(", ", unmet)},
}

unmet contains entry if {
	some text in split(replace(input.request.object.metadata.annotations["depends-on"], "\n", ","), ",")
	entry := trim_space(text)
	entry != ""
	not is_met(split(entry, "/"))
}

resources := {
	"deploy": "deployments",
	"deployment": "deployments",
	"deployments": "deployments",
	"widget": "widgets",
	"widgets": "widgets",
}

is_met([kind, name]) if is_ready(data.kubernetes[resources[lower(kind)]][input.request.namespace][name])

is_met([kind, namespace, name]) if is_ready(data.kubernetes[resources[lower(kind)]][namespace][name])

is_ready(dependency) if {
	not dependency.metadata.deletionTimestamp
	not dependency.metadata.labels["depends-on/parked"]
	has_ready_status(dependency)
}

has_ready_status(deployment) if {
	deployment.kind == "Deployment"
	deployment.status.observedGeneration >= deployment.metadata.generation
	deployment.status.updatedReplicas >= deployment.spec.replicas
	deployment.status.replicas <= deployment.status.updatedReplicas
	deployment.status.availableReplicas >= deployment.status.updatedReplicas
}

has_ready_status(widget) if {
	widget.kind == "Widget"
	some condition in widget.status.conditions
	condition.type == "Ready"
	condition.status == "True"
}
