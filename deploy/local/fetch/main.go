// Command fetch gets the programs that local control planes need, and prints their folder.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"hubsync.dev/hubsync/deploy/local"
)

func main() {
	log.SetFlags(0)
	dir, err := local.Assets(context.Background(), os.Stderr)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(dir)
}
