# Checks only that the Deployments which `depends-on` names exist.
package system

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": {"uid": input.request.uid, "allowed": count(missing) == 0},
}

missing contains name if {
	some entry in split(input.request.object.metadata.annotations["depends-on"], ", ")
	name := trim_prefix(entry, "deployment/")
	not data.kubernetes.deployments[input.request.namespace][name]
}
