// Command cert-manager runs one of cert-manager's three programs, with the cluster in KUBECONFIG.
//
//	cert-manager controller          with the self-signed issuer alone
//	cert-manager cainjector
//	cert-manager webhook HOST:PORT   at this address only; cert-manager's own server listens on all
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
)

// The namespace of the Helm release, which is also its name.
const release = "cert-manager"

func main() {
	ctrl.SetLogger(klog.Background())
	if err := run(ctrl.SetupSignalHandler(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, arguments []string) error {
	switch {
	case len(arguments) == 1 && arguments[0] == "controller":
		return runController(ctx)
	case len(arguments) == 1 && arguments[0] == "cainjector":
		return runInjector(ctx)
	case len(arguments) == 2 && arguments[0] == "webhook":
		return runWebhook(ctx, arguments[1])
	}
	return errors.New("choose from 'controller', 'cainjector' and 'webhook HOST:PORT'")
}
