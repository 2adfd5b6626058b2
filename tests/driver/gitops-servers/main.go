// Command gitops-servers runs what the tests of the real controllers need beside Flux's own programs.
//
//	gitops-servers application-controller FLAGS   Argo CD's, with its metrics on loopback
//	gitops-servers repo-server FLAGS              Argo CD's, unchanged
//	gitops-servers forge ADDRESS FOLDER           Git, Helm and OCI repositories, and a sink for Flux's alerts
package main

import (
	"fmt"
	"os"

	reposerver "github.com/argoproj/argo-cd/v3/cmd/argocd-repo-server/commands"
	"github.com/spf13/cobra"
)

func main() {
	repoServer := reposerver.NewCommand()
	repoServer.Use = "repo-server"
	root := &cobra.Command{Use: "gitops-servers", SilenceUsage: true, SilenceErrors: true}
	root.AddCommand(applicationController(), repoServer, forge())
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
