import { Dialog } from "@base-ui/react/dialog";
import { type ReactNode, useState } from "react";

interface ModalProps {
  title: string;
  description?: string;
  onClose(): void;
  children: ReactNode;
}

/** Open for as long as it is rendered. Once something has been entered in it, a stray click beside it does not close it. */
export function Modal({ title, description, onClose, children }: ModalProps): ReactNode {
  const [holdsWork, setHoldsWork] = useState(false);

  return (
    <Dialog.Root open disablePointerDismissal={holdsWork} onOpenChange={onClose}>
      <Dialog.Portal>
        <Dialog.Backdrop forceRender className="fixed inset-0 bg-scrim" />
        <Dialog.Popup
          data-modal
          onInput={() => setHoldsWork(true)}
          className="popup fixed top-[10dvh] left-1/2 flex max-h-[84dvh] w-lg -translate-x-1/2 flex-col scroll-pb-20 gap-4 overflow-y-auto p-5 short:top-2 short:max-h-[calc(100dvh-1rem)]"
        >
          <div>
            <Dialog.Title className="font-semibold">{title}</Dialog.Title>
            {description && (
              <Dialog.Description className="mt-1 text-muted text-sm wrap-anywhere">{description}</Dialog.Description>
            )}
          </div>
          {children}
        </Dialog.Popup>
      </Dialog.Portal>
    </Dialog.Root>
  );
}
