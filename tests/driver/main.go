// Command gitops-driver calls the apply engines of Flux and Argo CD as their controllers do.
//
// It reads one request as JSON from standard input, acts on the cluster of KUBECONFIG and prints a report as JSON.
// A failed sync is an answer, so it goes in the report; only a failure of the driver changes the exit code.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

type objects = []*unstructured.Unstructured

type request struct {
	// Engine is flux, argocd, argocd-ssa or crowd.
	Engine string
	// Verb is sync, diff or health.
	Verb string
	// Name is the Kustomization's or the Application's.
	Name      string
	Namespace string
	// Objects are the manifests of this commit.
	Objects objects
	// Removed are those of earlier commits that this one lacks. A sync prunes them.
	Removed objects
	Force   bool
	// Ignore holds the jsonPointers of an Application's ignoreDifferences.
	Ignore []string
}

type report struct {
	Error string `json:"error"`
	// Drifted names the objects that differ from their manifests.
	Drifted []string `json:"drifted"`
	// Health has the engine's own words for each object.
	Health map[string]string `json:"health"`
}

type engine interface {
	sync(context.Context) error
	diff(context.Context) ([]string, error)
	health(context.Context) (map[string]string, error)
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "gitops-driver:", err)
		os.Exit(2)
	}
}

func run() error {
	var asked request
	decoder := json.NewDecoder(os.Stdin)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&asked); err != nil {
		return fmt.Errorf("standard input is not a request: %w", err)
	}
	for _, object := range slices.Concat(asked.Objects, asked.Removed) {
		object.SetNamespace(asked.Namespace)
	}
	engine, err := connect(asked)
	if err != nil {
		return err
	}

	// Longer than a client's own retries, so that a sync that cannot end fails its test instead of hanging it.
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	var answer report
	switch asked.Verb {
	case "sync":
		if failure := engine.sync(ctx); failure != nil {
			answer.Error = failure.Error()
		}
	case "diff":
		answer.Drifted, err = engine.diff(ctx)
	case "health":
		answer.Health, err = engine.health(ctx)
	default:
		err = fmt.Errorf("unknown verb %q: choose from sync, diff and health", asked.Verb)
	}
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(answer)
}

func connect(asked request) (engine, error) {
	// There is no default, so that the driver never finds a developer's own cluster.
	path := os.Getenv("KUBECONFIG")
	if path == "" {
		return nil, errors.New("KUBECONFIG must name the test cluster")
	}
	config, err := clientcmd.BuildConfigFromFlags("", path)
	if err != nil {
		return nil, err
	}
	log.SetLogger(logr.Discard())
	config.QPS, config.Burst = 50, 100
	if asked.Engine == "crowd" {
		config.QPS = -1
	}
	config.WarningHandler = rest.NoWarnings{}
	cluster, err := client.New(config, client.Options{})
	if err != nil {
		return nil, err
	}
	switch asked.Engine {
	case "flux":
		return newFlux(asked, cluster)
	case "argocd", "argocd-ssa":
		return newArgo(asked, cluster, config), nil
	case "crowd":
		return crowd{asked.Objects, cluster}, nil
	}
	return nil, fmt.Errorf("unknown engine %q: choose from flux, argocd, argocd-ssa and crowd", asked.Engine)
}

// reference is how a report names an object.
func reference(object *unstructured.Unstructured) string {
	return object.GetKind() + "/" + object.GetName()
}
