from catfm.cli import main

main()
