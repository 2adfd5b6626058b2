package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/spf13/cobra"
)

// forge serves the Git repositories in a folder under /git, its files under /files, and an OCI registry.
// It prints each event that Flux posts to /events, as one line.
func forge() *cobra.Command {
	return &cobra.Command{
		Use:  "forge ADDRESS FOLDER",
		Args: cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			git, err := exec.LookPath("git")
			if err != nil {
				return err
			}
			routes := http.NewServeMux()
			routes.Handle("/git/", &cgi.Handler{
				Path: git,
				Args: []string{"http-backend"},
				Root: "/git",
				Env:  []string{"GIT_PROJECT_ROOT=" + args[1], "GIT_HTTP_EXPORT_ALL=1"},
			})
			routes.Handle("/files/", http.StripPrefix("/files", http.FileServer(http.Dir(args[1]))))
			routes.Handle("/v2/", registry.New())
			routes.HandleFunc("POST /events", func(answer http.ResponseWriter, request *http.Request) {
				event, _ := io.ReadAll(request.Body)
				fmt.Fprintf(os.Stdout, "%s\n", event)
				answer.WriteHeader(http.StatusAccepted)
			})
			return http.ListenAndServe(args[0], routes)
		},
	}
}
